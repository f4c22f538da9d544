"""The client side needs nothing that Windows lacks. This is an imitation, and runs on POSIX."""

import io
import subprocess
import sys

import numpy as np
import pytest

from tests.cli.running import environment
from tests.support.data import B

# Libraries load first, since they would look for their own Windows parts.
IMITATION = """
import asyncio, multiprocessing.util, os, select, signal, sys, tempfile, uuid, zipfile
import grpc, grpc.aio, numpy, platformdirs, polars, rich.progress, scipy.linalg, threadpoolctl
import typer
sys.platform, signal.SIGBREAK = "win32", signal.SIGQUIT
for module, names in {
    os: "pread pwrite fork register_at_fork sched_getaffinity fchmod fdatasync getuid setsid",
    signal: "SIGHUP SIGKILL SIGPIPE alarm siginterrupt",
    select: "select poll",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "resource", "termios", "uvloop"]))
"""
COMMAND = "from streampca._cli.__main__ import main; main()"
SDK = """
import io, streampca
with streampca.Client(os.environ["STREAMPCA_SERVER"]) as pca:
    with pca.stream(model_id := sys.argv[1]) as stream:
        stream.send(numpy.eye(3))
    pca.export_model(model_id, "model.pca")
    pca.import_model(model_id, "model.pca", replace=True)
    pca.export_model(model_id, file := io.BytesIO())
    print(pca.import_model(model_id, io.BytesIO(file.getvalue()), replace=True).n_samples)
"""


@pytest.fixture
def run(tmp_path, address):
    def run(program, *arguments, given=b"", server=address):
        command = [sys.executable, "-c", IMITATION + program, *arguments]
        variables = environment(STREAMPCA_SERVER=server, STREAMPCA_STORE=tmp_path)
        done = subprocess.run(
            command, input=given, cwd=tmp_path, env=variables, capture_output=True
        )
        return done.returncode, (done.stdout + done.stderr).decode()

    return run


def test_the_sdk(run, model_id):
    assert run(SDK, model_id) == (0, "3\n")


def test_the_command_line_reads_files_and_pipes(run, model_id, tmp_path):
    np.savetxt(tmp_path / "b.csv", B, delimiter=",")
    np.save(binary := io.BytesIO(), B)
    assert run(COMMAND, "fit", "b.csv", "--id", model_id)[0] == 0
    for given in (tmp_path / "b.csv").read_bytes(), binary.getvalue():
        code, output = run(COMMAND, "transform", model_id, "-", given=given)
        assert code == 0, output
        assert np.loadtxt(output.splitlines()[1:5], delimiter=",", usecols=0).round().tolist() == [
            10,
            -10,
            0,
            0,
        ]


@pytest.mark.parametrize("program", [COMMAND, "import streampca_server.__main__"])
def test_what_needs_a_server_of_its_own_says_so(run, program):
    code, output = run(program, "models", server="")
    assert code
    assert "not run on Windows" in output
    assert "Traceback" not in output
