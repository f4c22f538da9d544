"""The store on disk: private, and left untouched when it cannot be trusted."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.app.launch import failed_start
from tests.rpc.raw import add, assert_holds, call, fit, get, refused
from tests.support.data import correlated
from tests.support.servers import Server

ROWS = correlated(40, 5)
KINDS = "checkpoint", "update", "snapshot"


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """One store as a crash leaves it, and as a clean stop does."""
    directory = tmp_path_factory.mktemp("stores")
    server = Server(directory, store=directory / "stopped")
    stub = server.stub()
    for model_id in (*KINDS, "sound"):
        fit(stub, model_id, ROWS[:30])
        add(stub, model_id, ROWS[30:])
    shutil.copytree(server.store, directory / "crashed")
    assert server.stop() == 0
    return directory


@pytest.fixture
def database(stores, tmp_path):
    return shutil.copytree(stores / "stopped", tmp_path / "store") / "streampca.db"


def execute(database, statement, *values):
    with closing(sqlite3.connect(database)) as db, db:
        return db.execute(statement, values).fetchall()


def contents(directory):
    # The -shm file holds no data: SQLite rebuilds it from the log whenever it opens a store.
    return {f.name: f.read_bytes() for f in directory.iterdir() if not f.name.endswith("-shm")}


def assert_refused_untouched(store, naming):
    before = contents(store)
    message = failed_start(store)
    assert naming in message
    assert str(store) in message
    assert contents(store) == before


def test_only_its_owner_can_read_a_store(server, stub, model_id):
    fit(stub, model_id, ROWS)
    modes = {path.name: path.stat().st_mode & 0o777 for path in server.store.iterdir()}
    assert server.store.stat().st_mode & 0o777 == 0o700
    assert modes == {f"streampca.db{end}": 0o600 for end in ("", "-wal", "-shm")}


def test_a_newer_format_is_refused(database):
    execute(database, "UPDATE store_format SET version = 99")
    assert_refused_untouched(database.parent, "format 99")


def test_a_newer_format_is_refused_without_folding_in_its_log(database, tmp_path):
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("UPDATE store_format SET version = 99")
        crashed = shutil.copytree(database.parent, tmp_path / "crashed")
    assert_refused_untouched(crashed, "format 99")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 1000,
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-5000],
        lambda data: data[:100] + bytes(16284) + data[16384:],
    ],
    ids=["garbage", "empty", "halved", "last page cut", "schema zeroed"],
)
def test_a_damaged_file_is_refused(database, damage):
    database.write_bytes(damage(database.read_bytes()))
    assert_refused_untouched(database.parent, "damaged")
    assert [file.name for file in database.parent.iterdir()] == [database.name]


@pytest.mark.parametrize("table", ["store_format", "receipts"])
def test_a_missing_table_is_refused(database, table):
    execute(database, f"DROP TABLE {table}")
    assert_refused_untouched(database.parent, table)


def test_a_log_without_its_database_is_refused(stores, tmp_path):
    store = shutil.copytree(stores / "crashed", tmp_path / "store")
    (store / "streampca.db").unlink()
    assert_refused_untouched(store, "missing")


def test_a_file_in_place_of_the_directory_is_refused(database):
    before = database.read_bytes()
    assert str(database) in failed_start(database)
    assert database.read_bytes() == before


def test_a_flipped_bit_is_data_loss_and_never_a_wrong_model(database, start_server):
    for kind in KINDS:
        where = "WHERE model_id = ? AND kind = ?"
        ((data,),) = execute(database, f"SELECT data FROM records {where}", kind, kind)
        flipped = data[:-8] + bytes([data[-8] ^ 1]) + data[-7:]
        execute(database, f"UPDATE records SET data = ? {where}", flipped, kind, kind)
    stub = start_server(store=database.parent).stub()
    for model_id in KINDS:
        with refused("DATA_LOSS", "STORE_DAMAGED", model_id):
            get(stub, model_id)
    assert_holds(stub, "sound", ROWS)

    # A damaged model can still be replaced or deleted.
    for model_id in KINDS[1:]:
        fit(stub, model_id, ROWS, replace=True)
        assert_holds(stub, model_id, ROWS)
    assert call(stub, "DeleteModel", model_id=KINDS[0]).revision == 2


def test_a_lost_record_is_data_loss(database, start_server):
    execute(database, "DELETE FROM records WHERE model_id = kind")
    stub = start_server(store=database.parent).stub()
    for model_id in KINDS:
        with refused("DATA_LOSS", "STORE_DAMAGED", model_id):
            get(stub, model_id)
