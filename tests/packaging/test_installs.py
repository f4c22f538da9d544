"""Each way to install, into an empty environment, gives a server and an SDK that work."""

import re
import sys
import tomllib
import venv
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.mqtt.peers import until
from tests.mqtt.processes import Bridge, Broker
from tests.packaging.commands import run
from tests.support.data import ROOT

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that it is checked too."""
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", built, cwd=ROOT)
    (path,) = built.glob("*.whl")
    return path


def install_and_use(directory, *requirements):
    venv.create(directory / "venv", symlinks=True)
    python = directory / "venv/bin/python"
    pip = sys.executable, "-m", "pip", "--python", python
    run(*pip, "install", "--no-compile", *requirements, cwd=directory)
    run(python, "-I", Path(__file__).with_name("user_script.py"), cwd=directory)
    return python


@pytest.fixture(scope="module")
def lowest(wheel, tmp_path_factory):
    """A Python that has the wheel with the lowest declared versions, and has passed plain use."""
    if sys.version_info >= (3, 13):
        pytest.skip("the oldest NumPy has no wheel for this Python")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["mqtt"]
    assert all(">=" in requirement for requirement in declared)
    pins = (each.replace(">=", "==") for each in declared)
    return install_and_use(tmp_path_factory.mktemp("lowest"), wheel, *pins)


def test_the_lowest_versions_survive_a_fork(lowest, address, tmp_path):
    run(lowest, "-I", Path(__file__).with_name("fork_script.py"), address, "40", cwd=tmp_path)


def test_the_lowest_versions_follow_a_brokers_keep_alive(lowest, address, tmp_path):
    with ExitStack() as stack:
        broker = Broker(tmp_path, "max_keepalive 10", "log_type all")
        stack.callback(broker.kill)
        flags = f"--broker=mqtt://127.0.0.1:{broker.port}", "--topic=quiet", "--model=quiet"
        command = [lowest, "-I", "-m", "streampca._mqtt", *flags]
        stack.callback(Bridge(command, tmp_path / "log", {"STREAMPCA_SERVER": address}).kill)
        outcome = until(lambda: re.search("PINGREQ|exceeded timeout", broker.log.read_text()), 90)
    assert outcome[0] == "PINGREQ"


def test_every_dependency_has_a_wheel_for_windows(tmp_path):
    target = "--python-platform=windows", "--python-version=3.11", "--only-binary=:all:"
    wanted = ROOT / "pyproject.toml", "--all-extras", "--constraint", ROOT / "constraints.txt"
    pins = run(ROOT / ".tools/uv/bin/uv", "pip", "compile", *target, *wanted, cwd=tmp_path)
    assert "grpcio==" in pins


def test_the_wheel_with_the_newest_versions(wheel, tmp_path):
    install_and_use(tmp_path, wheel)


def test_the_last_commit_installed_from_git(tmp_path):
    install_and_use(tmp_path, f"git+{ROOT.as_uri()}", "--constraint", ROOT / "constraints.txt")
