"""What a SQLite store costs as it grows, and what is left in its files after a delete."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import psutil
import pytest

import streampca
from streampca._core.columns import Columns
from streampca._core.definition import Definition
from streampca._core.options import Options
from streampca._core.state import Batch
from streampca_server.registry import snapshots, update_log
from streampca_server.registry.fit import solve
from streampca_server.storage import models, records, sqlite_maintenance
from streampca_server.storage.database import open_database
from streampca_server.storage.records import RecordKind
from streampca_server.storage.store import Store
from streampca_server.storage.writer import NO_MODEL
from tests.rpc import raw
from tests.storage import sample
from tests.support.data import correlated


def size_of(store):
    return sum(file.stat().st_size for file in store.iterdir())


def count_stored(rows, store):
    files = [file.read_bytes() for file in store.iterdir()]
    return sum(any(row.tobytes() in data for data in files) for row in rows)


def bytes_read(process):
    if not hasattr(process, "io_counters"):
        pytest.skip("this system does not count the bytes that a process reads")
    return process.io_counters().read_chars


def test_opening_reads_no_more_of_a_store_ten_times_the_size(tmp_path):
    costs = []
    for first, last in (0, 3), (3, 30):
        with closing(open_database(str(tmp_path))) as database, database.writing(None) as db:
            for revision in range(first, last):
                records.put(db, "m", RecordKind.SNAPSHOT, revision, {"x": np.ones(100_000)})
        before = bytes_read(psutil.Process())
        with closing(open_database(str(tmp_path))):
            costs.append(bytes_read(psutil.Process()) - before)
    assert costs[1] < 1.1 * costs[0] < size_of(tmp_path) / 20


def test_a_refit_takes_no_more_steps_after_many(tmp_path, monkeypatch):
    connect, steps = sqlite3.connect, []

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(None), 1)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)
    definition = Definition.new(Options(), Columns(3, ()))
    moments, found = solve(definition, Batch(sample.TALL))
    counts = []
    with closing(open_database(str(tmp_path))) as database, database.writing(None) as db:
        for _ in range(100):
            steps.clear()
            row = update_log.restart(db, "m", definition, moments)
            snapshots.add(
                db, row, snapshots.first("m", row.revision, definition, found), fitted=True
            )
            counts.append(len(steps))
    assert counts[-1] <= counts[9]


def test_a_running_server_erases_a_deleted_model_and_gives_its_space_back(start_server):
    server, rows = start_server(), correlated(3000, 100)
    with streampca.Client(server.address) as pca:
        for _ in range(8):
            pca.fit("large", rows, replace=True)
        pca.fit("small", sample.TALL)
        assert size_of(server.store) > 8_000_000
        pca.delete_model("large")
        raw.wait_until(lambda: size_of(server.store) < 500_000)
        assert count_stored(rows, server.store) == 0
        assert pca.get_covariance("small") == pytest.approx(np.cov(sample.TALL.T))


def test_an_idle_store_erases_a_delete_that_came_too_soon_after_another(tmp_path, monkeypatch):
    rows = correlated(200, 6)

    def create(db):
        models.create(db, "secret", "", 0.0)
        records.put(db, "secret", RecordKind.SNAPSHOT, 1, {"x": rows})

    async def main():
        with closing(Store(open_database(str(tmp_path)))) as store:
            monkeypatch.setattr(sqlite_maintenance, "_SOONEST_SECONDS", 1000)
            await store.write("secret", create)
            await store.write("secret", lambda db: models.delete(db, "secret"))
            await store.write(NO_MODEL, lambda _: None)
            assert count_stored(rows, tmp_path) > 150
            monkeypatch.setattr(sqlite_maintenance, "_SOONEST_SECONDS", 0)
            # Maintenance follows the reply, so the second check waits for that of the first.
            for _ in range(2):
                await store.write(NO_MODEL, lambda _: None)
            assert count_stored(rows, tmp_path) == 0

    asyncio.run(main())


def test_a_stop_erases_rows_that_were_freed_earlier_though_another_server_stays(start_server):
    server, rows = start_server(), correlated(1000, 6)
    stub, _ = server.stub(), start_server(store=server.store)
    raw.fit(stub, "secret", rows[:200])
    raw.fit(stub, "secret", rows[200:400], replace=True)
    for start in range(400, 1000, 2):  # Enough for the log to be compacted.
        raw.add(stub, "secret", rows[start : start + 2])
    raw.fit(stub, "other", sample.TALL)
    assert count_stored(rows, server.store) > 900
    for model_id in ("other", "secret"):
        raw.call(stub, "DeleteModel", model_id=model_id)
    assert server.stop() == 0
    assert count_stored(rows, server.store) == 0


def test_no_copy_of_a_row_stays_in_a_page_that_other_models_share(tmp_path):
    # This history makes SQLite rebuild pages, which leaves copies that secure_delete misses.
    rng, marks = random.Random(0), correlated(20, 1)
    with closing(open_database(str(tmp_path))) as database:
        with database.writing(None) as db:
            for number in range(20):
                models.create(db, str(number), "", 0.0)
            for revision in range(6000):
                number = rng.randrange(20)
                record = {"x": np.repeat(marks[number], rng.randint(4, 600))}
                records.put(db, str(number), RecordKind.UPDATE, revision, record)
                if rng.random() < 0.01:
                    records.delete_updates(db, str(number), revision)
        with database.writing(None) as db:
            for number in range(0, 20, 2):
                models.delete(db, str(number))
    assert count_stored(marks[::2], tmp_path) == 0
    assert count_stored(marks[1::2], tmp_path) == 10
    with closing(sqlite3.connect(tmp_path / "streampca.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_migrated_store_loses_what_was_deleted_before_and_can_shrink(tmp_path):
    store, rows = shutil.copytree(sample.KEPT / "format-1", tmp_path / "store"), correlated(9000, 9)
    with closing(sqlite3.connect(store / "streampca.db", isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = FAST")
        db.execute("INSERT INTO records VALUES ('old', 'update', 1, 0, '', ?)", [rows.tobytes()])
        db.execute("DELETE FROM records WHERE model_id = 'old'")
    assert count_stored(rows[::100], store) > 50
    with closing(open_database(str(store))) as database:
        assert count_stored(rows[::100], store) == 0
        with database.writing(None) as db:
            models.create(db, "new", "", 0.0)
            records.put(db, "new", RecordKind.SNAPSHOT, 1, {"x": np.ones(1_000_000)})
        with database.writing(None) as db:
            models.delete(db, "new")
        database.maintain()
        assert size_of(store) < 500_000
