"""Format 1 becomes format 2 on opening, whole or not at all. Later tables need no new number."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from streampca import DataLossError, FailedPreconditionError
from streampca_server.admin import backup, restore
from streampca_server.storage import models
from streampca_server.storage.database import is_url, open_database
from tests.storage import sample
from tests.storage.test_kept_stores import serve
from tests.support.racing import race

KEPT = sample.KEPT / "format-1"
TABLES = "store_format", "models", "retired", "records", "served", "tags", "series", "receipts"
# Opens a store, and is killed just after a statement that has these words.
KILLED = """
import os, signal, sys
from streampca_server.storage import database, transaction

def then_die(real):
    def method(db, statement, *values):
        result = real(db, statement, *values)
        if sys.argv[2] in str(statement):
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return method

for name in ("define", "run_each"):
    setattr(transaction.Transaction, name, then_die(getattr(transaction.Transaction, name)))
database.open_database(sys.argv[1])
"""


def connect(store):
    if is_url(store):
        return psycopg.connect(store, autocommit=True, options="-c search_path=streampca")
    return sqlite3.connect(f"{store}/streampca.db", isolation_level=None)


def execute(store, *statements):
    with closing(connect(store)) as db:
        for statement in statements:
            db.execute(statement)


def old_contents(store):
    with closing(connect(store)) as db:
        return {name: sorted(db.execute(f"SELECT * FROM {name}")) for name in TABLES}


@pytest.fixture
def old(store, tmp_path):
    """The kept store of format 1. For PostgreSQL, its tables as that format declared them there."""
    if not is_url(store):
        return str(shutil.copytree(KEPT, store))
    types = {"BLOB": "BYTEA", "DOUBLE": "DOUBLE PRECISION", "WITHOUT ROWID": ""}
    kept = str(shutil.copytree(KEPT, tmp_path / "kept"))
    with closing(connect(kept)) as source, closing(connect(store)) as db:
        db.execute("CREATE SCHEMA streampca")
        for (statement,) in source.execute("SELECT sql FROM sqlite_schema WHERE sql NOT NULL"):
            for theirs, ours in (*types.items(), ("TEXT", 'TEXT COLLATE "C"')):
                statement = statement.replace(theirs, ours)
            db.execute(statement)
        for name, rows in old_contents(kept).items():
            for row in rows:
                values = (*row[:2], bool(row[2]), *row[3:]) if name == "served" else row
                db.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(row))})", values)
    return store


def test_a_migration_that_is_killed_changes_nothing_and_the_next_one_works(old, tmp_path):
    before = old_contents(old)
    for words in ("INSERT INTO served", "UPDATE records"):
        killed = subprocess.run([sys.executable, "-c", KILLED, old, words], timeout=60)
        assert killed.returncode == -signal.SIGKILL
        assert old_contents(old) == before
    with serve(old, days_later=0.5, kept=KEPT, directory=tmp_path) as server:
        sample.check(server)


def test_servers_that_start_together_migrate_once(old):
    race(lambda _: open_database(old).close(), "abc")
    with closing(open_database(old)) as database, database.reading() as db:
        assert len(models.page(db, "", "", 100)) == 6


def test_a_server_of_the_old_format_can_no_longer_write(old):
    open_database(old).close()
    # Its sweep uses the second, and each of its other writes begins with the first.
    for statement in ("SELECT * FROM retired", "DELETE FROM series WHERE expires_at < 0"):
        with pytest.raises((sqlite3.OperationalError, psycopg.ProgrammingError)):
            execute(old, statement)


def test_migration_keeps_damage_visible_and_the_floor_of_a_restored_store(old, tmp_path):
    execute(
        old,
        "UPDATE records SET checksum = substr(checksum, 2) WHERE model_id = 'wide'",
        "UPDATE series SET checksum = substr(checksum, 2) WHERE model_id = 'lagged'",
        "INSERT INTO retired VALUES ('', 5000)",
    )
    with closing(open_database(old)) as database, database.writing(None) as db:
        assert models.get(db, "fitted").last_used == models.create(db, "", "", 0.0).revision == 5000
    with pytest.raises(DataLossError, match=r"(?s)'lagged'.*'wide'"):
        backup(old, tmp_path / "backup")


def test_a_backup_leaves_format_1_as_it_is_and_restores(old, new_store, store_kind, tmp_path):
    before, target = old_contents(old), new_store(store_kind)
    backup(old, tmp_path / "backup")
    assert old_contents(old) == before
    restore(target, saved := shutil.copytree(KEPT, tmp_path / "saved"))
    assert [f.read_bytes() for f in saved.iterdir()] == [f.read_bytes() for f in KEPT.iterdir()]
    for each in (target, tmp_path / "backup"):
        with serve(each, days_later=0.5, kept=KEPT, directory=tmp_path) as server:
            sample.check(server)


def test_a_table_that_a_store_has_never_had_is_created(store, tmp_path):
    open_database(store).close()
    execute(
        store, "DROP TABLE tags", "UPDATE store_format SET tables = replace(tables, ' tags', '')"
    )
    backup(store, tmp_path / "backup")
    open_database(store).close()
    execute(store, "DROP TABLE tags")
    with pytest.raises(DataLossError, match="lacks the tables tags"):
        open_database(store)


def test_a_store_with_a_later_release_s_table_is_refused(store):
    open_database(store).close()
    execute(
        store, "CREATE TABLE later (x INT)", "UPDATE store_format SET tables = tables || ' later'"
    )
    with pytest.raises(FailedPreconditionError, match="later"):
        open_database(store)
