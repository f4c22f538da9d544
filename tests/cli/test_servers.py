"""Which server a command talks to, and how it proves itself."""

import json
import os
import socket
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.cli.running import as_csv, assert_model_of, environment, finish
from tests.support.certificates import Authority

WRITER, READER = "w" * 32, "r" * 32


@pytest.fixture
def at_home(tmp_path):
    """The environment of a user who has set nothing up."""
    return environment(HOME=tmp_path / "home", XDG_DATA_HOME=tmp_path / "home/data")


@pytest.fixture
def dead_address():
    """A port of the test's own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_commands_share_the_default_store_from_its_first_moment(spawn, at_home, rows, tmp_path):
    (tmp_path / "rows.csv").write_text(as_csv(rows))
    together = [spawn("partial-fit", "m", "rows.csv", env=at_home) for _ in range(3)]
    assert [finish(each)[::2] for each in together] == [(0, "")] * 3
    shown = finish(spawn("show", "m", "--json", env=at_home))[1]
    assert_model_of(json.loads(shown), np.tile(rows, (3, 1)))
    (database,) = (tmp_path / "home").rglob("streampca.db")
    assert database.parent.stat().st_mode & 0o077 == 0


def test_the_private_server_is_for_its_user_and_ends_with_the_command(
    spawn, at_home, rows, tmp_path
):
    (tmp_path / "rows.csv").write_text(as_csv(rows))
    # These are for other servers and their clients.
    env = at_home | {"STREAMPCA_METRICS_LISTEN": "127.0.0.1:0", "STREAMPCA_TLS": "1"}
    assert finish(spawn("fit", "rows.csv", env=env))[0] == 0
    process = spawn("transform", "rows", env=env)
    print(as_csv(rows[:1]), file=process.stdin, flush=True)
    assert process.stdout.readline().startswith("pc1,")

    (server,) = psutil.Process(process.pid).children()
    assert server.net_connections("inet") == []
    (address,) = (each for each in server.cmdline() if each.startswith("--listen=unix:"))
    directory = Path(address.partition(":")[2]).parent
    assert (directory.stat().st_uid, directory.stat().st_mode & 0o777) == (os.getuid(), 0o700)
    process.terminate()
    assert process.wait(60) == 143
    assert not server.is_running()
    assert not directory.exists()


def test_an_unreachable_server_is_an_error_and_no_fallback(fit, rows, dead_address, monkeypatch):
    monkeypatch.setenv("STREAMPCA_SERVER", dead_address)
    assert dead_address in fit(as_csv(rows), code=5).err
    assert not Path(os.environ["STREAMPCA_STORE"]).exists()


def test_several_addresses_fail_over(cli, fitted, address, dead_address):
    for _ in range(6):  # Each client starts at a random one.
        assert (
            len(
                cli(
                    "transform", fitted, "table.csv", "--server", f"{dead_address},{address}"
                ).frame()
            )
            == 200
        )


def test_a_store_option_beats_the_server_variable(cli, fitted):
    assert cli("models", "--store", "elsewhere", "--json").json() == []
    assert Path("elsewhere/streampca.db").exists()


def test_a_token_and_tls_come_from_the_variables(
    cli, fit, model_id, rows, start_server, tmp_path, monkeypatch
):
    authority = Authority(tmp_path / "ca")
    Path("tokens").write_text(f"write:{WRITER}\nread:{READER}\n")
    server = start_server(*authority.server_flags(), f"--tokens-file={tmp_path / 'tokens'}")
    monkeypatch.setenv("STREAMPCA_SERVER", server.address)
    monkeypatch.setenv("STREAMPCA_CA_FILE", str(authority.file))
    assert "token" in cli("models", code=9).err

    monkeypatch.setenv("STREAMPCA_TOKEN", WRITER)
    assert_model_of(fit(as_csv(rows)).json(), rows)
    monkeypatch.setenv("STREAMPCA_TOKEN", READER)
    assert len(cli("score", model_id, "table.csv").frame()) == 200
    assert READER not in cli("delete", model_id, code=9).err

    monkeypatch.setenv("STREAMPCA_CA_FILE", str(Authority(tmp_path / "other").file))
    cli("models", code=5)
