"""`streampca-store`: backup while a store is in use, and restore into either kind."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import streampca
from streampca._core.errors import AlreadyExistsError, DataLossError, NotFoundError
from streampca_server.admin import backup, restore
from streampca_server.storage import models, schema
from streampca_server.storage.database import open_database
from tests.rpc import raw
from tests.storage import sample
from tests.support.data import correlated
from tests.support.oracles import assert_near
from tests.support.racing import meanwhile


def command(*arguments):
    program = [sys.executable, "-m", "streampca_server.admin", *map(str, arguments)]
    return subprocess.run(program, capture_output=True, text=True, timeout=60)


def contents(store):
    """Without what each copy has of its own: the numbers that it retires, under the empty ID."""
    with closing(open_database(str(store))) as database, database.reading() as db:
        rows = {t.name: sorted(db.rows(t.select(), {})) for t in schema.metadata.sorted_tables}
    rows["models"] = [row[:-2] for row in rows["models"]]
    rows["tombstones"] = [row for row in rows["tombstones"] if row[0]]
    return rows | {"manifest": [row for row in rows["manifest"] if row[1]]}


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(sample.KEPT / "format-1", tmp_path / "saved")


def test_a_store_moves_to_postgres_and_back(start_server, cluster, tmp_path):
    sample.fill(source := start_server())
    url, home = cluster.new_database(), tmp_path / "home"
    for verb, directory, store in [
        ("backup", "first", source.store),
        ("restore", "first", url),
        ("backup", "second", url),
        ("restore", "second", home),
    ]:
        done = command(verb, tmp_path / directory, "--store", store)
        assert done.returncode == 0, done.stderr
        assert "6 models" in done.stderr
        assert cluster.password not in done.stderr
    assert contents(home) == contents(url) == contents(source.store)
    for store in (url, home):
        sample.check(start_server(store=store))


def test_a_backup_taken_among_writes_is_one_instant(start_server, store, tmp_path):
    # Batches this large keep the logs being compacted, and fill more than one page of the copy.
    batch, stub = correlated(100, 128), start_server(store=store).stub()
    acknowledged = dict.fromkeys("abcd", 0)

    def write(*model_ids):
        for model_id in model_ids:
            sequence = acknowledged[model_id] + 1
            raw.add(stub, model_id, batch, producer_id="p", sequence=sequence)
            acknowledged[model_id] = sequence

    with meanwhile(partial(write, "a", "b"), partial(write, "c", "d")):
        raw.wait_until(lambda: min(acknowledged.values()) >= 20)
        before = dict(acknowledged)
        backup(store, tmp_path / "backup")
        assert acknowledged != before, "nothing was written during the backup"

    with streampca.Client(start_server(store=tmp_path / "backup").address) as pca:
        counts = {model_id: pca.get_last_sequence(model_id, "p") for model_id in before}
        for model_id, count in counts.items():
            assert count >= before[model_id]
            assert pca.get_model(model_id).n_samples == 100 * count
            assert_near(pca.get_covariance(model_id), np.cov(np.tile(batch, (count, 1)).T))
    assert {counts["a"] - counts["b"], counts["c"] - counts["d"]} <= {0, 1}


def test_a_restored_store_never_repeats_a_lost_revision(start_server, store, tmp_path):
    source, rows = start_server(), correlated(30, 3)
    with streampca.Client(source.address) as pca:
        for model_id in ("grown", "refitted"):
            pca.fit(model_id, rows)
        backup(str(source.store), tmp_path / "backup")
        lost = {}
        for model_id in ("grown", "refitted", "new"):
            pca.partial_fit(model_id, 2 * rows)
            lost[model_id] = pca.transform(model_id, rows)
    restore(store, tmp_path / "backup")

    with streampca.Client(start_server(store=store).address) as pca:
        assert pca.get_model("grown").revision == 1
        pca.fit("refitted", rows[:, ::-1], replace=True)
        first, second = (pca.partial_fit("grown", rows[:, ::-1]).revision for _ in range(2))
        assert second == first + 1
        assert_near(pca.get_covariance("grown"), np.cov(np.vstack([rows, *[rows[:, ::-1]] * 2]).T))
        pca.partial_fit("new", rows[:, ::-1])
        for model_id, scores in lost.items():
            assert pca.get_model(model_id).revision > scores.revision
            with pytest.raises(NotFoundError, match="no longer kept"):
                pca.inverse_transform(model_id, np.asarray(scores), revision=int(scores.revision))


@pytest.mark.parametrize("is_deleted", [False, True], ids=["has a model", "had a model"])
def test_a_used_store_is_not_restored_into(saved, store, database, is_deleted):
    with database.writing(["m"]) as db:
        models.create(db, "m", "", 0.0)
        if is_deleted:
            models.delete(db, "m")
    before = contents(store)
    with pytest.raises(AlreadyExistsError, match="has been used"):
        restore(store, saved)
    assert contents(store) == before


def test_a_copy_of_a_damaged_store_has_the_healthy_models_and_names_the_rest(
    saved, store, tmp_path
):
    with closing(sqlite3.connect(saved / "streampca.db")) as db, db:
        db.execute("UPDATE records SET data = zeroblob(99) WHERE model_id = 'wide'")
    with pytest.raises(DataLossError, match="left out: model 'wide'"):
        restore(store, saved)
    done = command("backup", tmp_path / "backup", "--store", saved)
    assert done.returncode == 1
    summary, loss = done.stderr.splitlines()
    assert "backed up 5 models" in summary
    assert "left out: model 'wide'" in loss
    copied = contents(store)
    assert copied == contents(tmp_path / "backup")
    assert len(copied["models"]) == 5
    assert not any("wide" in row for rows in copied.values() for row in rows)


def test_nothing_is_copied_from_where_there_is_no_store(store, tmp_path):
    with pytest.raises(NotFoundError, match="no streampca store"):
        backup(store, tmp_path / "backup")
    with pytest.raises(NotFoundError, match="no streampca store"):
        restore(store, tmp_path)
    with pytest.raises(NotFoundError):
        open_database(store, create=False)
    assert not list(tmp_path.iterdir())


def test_a_backup_is_private_and_overwrites_nothing(saved, tmp_path):
    backup(str(saved), made := tmp_path / "backup")
    modes = {path.name: path.stat().st_mode & 0o777 for path in (made, *made.iterdir())}
    assert modes == {"backup": 0o700, "streampca.db": 0o600}
    done = command("backup", made, "--store", saved)
    assert done.returncode == 1
    assert done.stderr == f"streampca-store: {made} exists; name a new directory\n"


def test_a_url_in_place_of_the_directory_is_refused_unquoted(saved):
    done = command("backup", "postgresql://owner:SECRET@127.0.0.1/models", "--store", saved)
    assert done.returncode == 2
    assert "give the database as --store" in done.stderr
    assert "SECRET" not in done.stderr
