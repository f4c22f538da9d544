import io
import json
import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from streampca._cli.__main__ import run
from tests.cli.running import as_csv, environment, start
from tests.support.data import correlated


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def frame(self):
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def cli(address, tmp_path, monkeypatch, capsys):
    """Runs a command in this process against the shared server, and checks its exit code."""
    for name in [name for name in os.environ if name.startswith("STREAMPCA_")]:
        if name != "STREAMPCA_TEST_NO_SKIPS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("STREAMPCA_SERVER", address)
    monkeypatch.setenv("STREAMPCA_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)

    def command(*arguments, code=0):
        outcome = Outcome(run([str(each) for each in arguments]), *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return command


@pytest.fixture
def fit(cli, model_id):
    """Fits a file, given as a path or as its contents, under `model_id`."""

    def command(table, *options, code=0):
        if not isinstance(table, Path):
            Path("table.csv").write_bytes(table.encode() if isinstance(table, str) else table)
            table = "table.csv"
        return cli("fit", table, "--id", model_id, "--replace", "--json", *options, code=code)

    return command


@pytest.fixture
def rows():
    return correlated(200, 3)


@pytest.fixture
def fitted(fit, rows, model_id):
    """The ID of a model of `rows`, which are in table.csv as the columns a, b and c."""
    fit(as_csv(rows), "-k", 2)
    return model_id


@pytest.fixture
def spawn(address, tmp_path):
    """Starts the real command, by default against the shared server."""
    started = []

    def command(*arguments, env=None, **keywords):
        env = env or environment(STREAMPCA_SERVER=address)
        started.append(start(*arguments, env=env, cwd=tmp_path, **keywords))
        return started[-1]

    yield command
    for process in started:
        with process:
            process.kill()
