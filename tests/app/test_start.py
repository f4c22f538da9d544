"""Settings, and the claim that a server makes on its address."""

import os
import subprocess
import sys

import pytest

from streampca_server.settings import Settings
from tests.app.launch import failed_start
from tests.rpc.raw import fit
from tests.support.data import B
from tests.support.servers import COMMAND


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAMPCA_")]:
        monkeypatch.delenv(name)


def test_promise_9_closed_by_default_to_other_machines():
    assert Settings(_cli_parse_args=[]).listen == "127.0.0.1:50051"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_promise_9_closed_to_a_second_server_on_its_port(server, model_id, tmp_path, host):
    listen = server.address.replace("127.0.0.1", host)
    assert f"cannot listen on {listen}" in failed_start(tmp_path / "store", listen=listen)
    assert not (tmp_path / "store").exists()
    assert fit(server.stub(), model_id, B).revision == 1


def test_promise_9_closed_to_a_second_server_on_its_socket(start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    server = start_server("--listen=unix:pca.sock")
    assert "cannot listen on unix:pca.sock" in failed_start("other", listen=server.address)
    assert fit(server.stub(), "m", B).revision == 1
    server.restart()  # The killed server's socket is left behind.
    assert fit(server.stub(), "m", B, replace=True).revision == 2


def test_a_flag_overrides_its_variable(monkeypatch):
    monkeypatch.setenv("STREAMPCA_CACHE_SIZE", "2MiB")
    monkeypatch.setenv("STREAMPCA_DRAIN_SECONDS", "3")
    settings = Settings(_cli_parse_args=["--drain-seconds=5"])
    assert (settings.cache_size, settings.drain_seconds) == (2 << 20, 5)


@pytest.mark.parametrize(
    "flag",
    [
        "--listen=nonsense",
        "--listen=127.0.0.1:65536",
        "--store=ftp://models",
        "--cache-size=plenty",
        "--drain-seconds=-1",
        "--colour=red",
    ],
)
def test_a_bad_flag_is_named(tmp_path, flag):
    assert flag.partition("=")[0] in failed_start(tmp_path / "store", flag)
    assert not (tmp_path / "store").exists()


def test_input_that_closes_after_the_loop_has_ended_is_no_fault():
    program = """
import asyncio, sys, threading
from streampca_server.runtime.signals import stop_requested
async def fail_to_start():
    stop_requested(with_stdin=True)
asyncio.run(fail_to_start())
print(flush=True)
for thread in threading.enumerate()[1:]:
    thread.join()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        assert process.communicate(timeout=60) == (b"", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_DATA_HOME is a convention of Linux")
def test_the_default_store_is_in_the_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    command = [*COMMAND, "--listen=127.0.0.1:0", "--metrics-listen=off", "--stop-with-stdin"]
    subprocess.run(command, input=b"", capture_output=True, check=True, timeout=60)
    assert (tmp_path / "streampca" / "streampca.db").stat().st_size


def test_a_path_that_cannot_serve_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    assert "notes is a file; give a directory" in failed_start("notes")
    assert "in use" in failed_start("store", listen="unix:notes")
    assert "there is no directory absent" in failed_start("store", listen="unix:absent/pca.sock")
    assert (tmp_path / "notes").read_text() == "mine"
