"""SQLite's WAL-reset bug: a checkpoint that overlaps the commit which resets the WAL loses data."""

import _sqlite3
import ctypes
import sqlite3
from contextlib import closing, contextmanager, suppress

import pytest

from streampca_server.admin import backup
from streampca_server.storage.database import open_database

POINTER = ctypes.c_void_p


class Vfs(ctypes.Structure):
    """sqlite3_vfs, as far as the method that replaces a system call."""

    _fields_ = (
        ("sizes", ctypes.c_int * 3),
        ("earlier_members", POINTER * 16),
        ("set_system_call", ctypes.CFUNCTYPE(ctypes.c_int, POINTER, ctypes.c_char_p, POINTER)),
    )


@contextmanager
def inside_each_checkpoint(connections, action):
    """With a mapped file, a checkpoint calls munmap just where the bug needs it to pause."""
    library, statements, pauses = ctypes.CDLL(getattr(_sqlite3, "__file__", None)), [""], []
    if not hasattr(library, "sqlite3_vfs_find"):
        pytest.skip("this Python hides SQLite's functions")
    library.sqlite3_vfs_find.restype = ctypes.POINTER(Vfs)
    vfs, signature = library.sqlite3_vfs_find(None), (ctypes.c_int, POINTER, ctypes.c_size_t)
    munmap = ctypes.CFUNCTYPE(*signature)(("munmap", ctypes.CDLL(None)))

    @ctypes.CFUNCTYPE(*signature)
    def hook(address, length):
        # The small mappings are of the WAL's index, and are made and ended under a mutex.
        if "wal_checkpoint" in statements[-1] and length > 1 << 16:
            pauses.append(action())
        return munmap(address, length)

    for connection in connections:
        connection.set_trace_callback(statements.append)
    vfs.contents.set_system_call(vfs, b"munmap", hook)
    try:
        yield
    finally:
        vfs.contents.set_system_call(vfs, b"munmap", None)
    assert pauses


def other_server(store):
    connection = sqlite3.connect(store / "streampca.db", isolation_level=None, timeout=0)
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    connection.execute("CREATE TABLE IF NOT EXISTS commits (data)")
    return connection


def write_a_long_wal(connection):
    connection.execute("INSERT INTO commits VALUES (zeroblob(5000000))")


@pytest.mark.parametrize("occasion", ["maintain", "close"])
def test_no_commit_is_lost_to_a_checkpoint_that_pauses(tmp_path, monkeypatch, occasion):
    connect, opened, committed = sqlite3.connect, [], []

    def remember(*arguments, **options):
        opened.append(connect(*arguments, **options))
        return opened[-1]

    def commit():
        with suppress(sqlite3.OperationalError):  # It may be locked out.
            committed.append(other.execute("INSERT INTO commits VALUES ('small')").lastrowid)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", remember)
        database = open_database(str(tmp_path))
    with closing(database), closing(other := other_server(tmp_path)):
        other.execute("PRAGMA wal_checkpoint")
        mapped = []
        for connection in opened:
            with suppress(sqlite3.ProgrammingError):  # It has been closed.
                connection.execute("PRAGMA mmap_size = 1000000")
                connection.execute("SELECT * FROM models").fetchall()
                mapped.append(connection)
        write_a_long_wal(other)
        other.execute("PRAGMA wal_checkpoint")
        with inside_each_checkpoint(mapped, commit):
            getattr(database, occasion)()
        commit()
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with closing(other_server(tmp_path)) as db:
        kept = db.execute("SELECT rowid FROM commits WHERE data = 'small'").fetchall()
        assert [rowid for (rowid,) in kept] == committed != []
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("occasion", ["open and close", "maintain", "backup"])
def test_nothing_checkpoints_while_another_server_writes(tmp_path, occasion):
    store = tmp_path / "store"
    with closing(open_database(str(store))) as database, closing(other_server(store)) as other:
        write_a_long_wal(other)
        size = (store / "streampca.db").stat().st_size
        other.execute("BEGIN IMMEDIATE")
        {
            "open and close": lambda: open_database(str(store)).close(),
            "maintain": database.maintain,
            "backup": lambda: backup(str(store), tmp_path / "backup"),
        }[occasion]()
        assert (store / "streampca.db").stat().st_size == size
        other.execute("COMMIT")
        database.maintain()
        assert (store / "streampca.db").stat().st_size > size + 4_000_000
