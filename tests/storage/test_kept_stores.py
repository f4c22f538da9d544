"""Every version must open the stores in kept/, which earlier ones wrote. Never rewrite one."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

import streampca
from streampca_server.storage.schema import FORMAT_VERSION
from tests.rpc.raw import wait_until
from tests.sensors.oracles import assert_learned
from tests.storage import sample
from tests.support.servers import Server


@pytest.fixture(params=sorted(sample.KEPT.iterdir()), ids=lambda path: path.name)
def copy(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "store")


def serve(store, days_later, kept=None, directory=None):
    """A server whose clock stands so long after a kept store's last write, whatever today is."""
    uri = f"{((kept or store) / 'streampca.db').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as db:
        (written,) = db.execute("SELECT max(updated_at) FROM models").fetchone()
    program = (
        f"import time; time.time = lambda: {written + days_later * 86400}\n"
        "from streampca_server.__main__ import main; main()"
    )
    return Server(directory or store.parent, store=store, command=[sys.executable, "-c", program])


def test_the_present_format_has_one():
    assert (sample.KEPT / f"format-{FORMAT_VERSION}" / "streampca.db").exists()


def test_it_holds_what_was_written_and_takes_more(copy):
    with serve(copy, days_later=0.5) as server:
        sample.check(server)


def test_years_later_only_what_was_due_has_expired(copy):
    with serve(copy, days_later=3650) as server, streampca.Client(server.address) as pca:
        wait_until(lambda: pca.get_last_sequence("produced", "sensor") == 0)
        assert_learned(pca, "streamed", sample.TALL[:42])
        assert pca.get_model("streamed", tag="approved").n_samples == 30
        assert pca.get_model("turned", revision=1).n_samples == 2
