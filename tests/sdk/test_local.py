"""`local()`: a private server that never outlives its owner."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import streampca
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b

WAITING_OWNER = """
import sys, streampca
with streampca.local() as pca:
    print(pca.list_models(), flush=True)
    sys.stdin.read()
"""
FORKING_OWNER = """
import multiprocessing, streampca
with streampca.local() as pca:
    pool = multiprocessing.get_context("fork").Pool(1)
pool.terminate()
"""


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_store_is_kept_and_nothing_else(tmp_path):
    before = set(psutil.Process().children())
    with streampca.local(tmp_path / "my models") as pca:
        pca.fit("b", B)
        (server,) = set(psutil.Process().children()) - before
        assert [each for each in server.net_connections("inet") if each.status == "LISTEN"] == []
        private = Path(pca.address.removeprefix("unix:")).parent
        assert private.stat().st_mode & 0o077 == 0
    assert not server.is_running()
    assert not private.exists()
    with streampca.local(tmp_path / "my models") as pca:
        assert_is_model_of_b(pca.get_model("b"))


def test_the_server_ends_when_its_owner_is_killed():
    command = [sys.executable, "-c", WAITING_OWNER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"[]\n"
        (server,) = psutil.Process(owner.pid).children()
        owner.kill()
    deadline = time.monotonic() + 30
    while not has_ended(server) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert has_ended(server)


def test_a_forked_worker_does_not_keep_the_block_from_ending():
    assert subprocess.run([sys.executable, "-c", FORKING_OWNER], timeout=15).returncode == 0


def test_a_temporary_directory_too_deep_for_a_socket(tmp_path, monkeypatch):
    deep = tmp_path / ("deep" * 30)
    deep.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    with streampca.local() as pca:
        assert_is_model_of_b(pca.fit("b", B))


def test_a_server_that_cannot_start_says_why(tmp_path):
    occupied = tmp_path / "a-file"
    occupied.write_text("not a store")
    with pytest.raises(streampca.UnavailableError, match="a-file"), streampca.local(occupied):
        pass
