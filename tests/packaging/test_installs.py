"""Each way to install, into an empty environment, gives a server and an SDK that work."""

import sys
import tomllib
import venv
from pathlib import Path

import pytest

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


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest NumPy has no wheel for it")
def test_the_wheel_with_the_lowest_declared_versions(wheel, tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert all(">=" in requirement for requirement in declared)
    install_and_use(tmp_path, wheel, *(each.replace(">=", "==") for each in declared))


def test_the_wheel_with_the_newest_versions(wheel, tmp_path):
    install_and_use(tmp_path, wheel)


def test_the_last_commit_installed_from_git(tmp_path):
    install_and_use(tmp_path, f"git+{ROOT.as_uri()}", "--constraint", ROOT / "constraints.txt")
