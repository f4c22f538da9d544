"""The SQLite store's file: making it, and deciding whether it can be opened."""

import fcntl
import os
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.dialects import sqlite

from streampca._core.errors import DataLossError
from streampca_server.storage import migration
from streampca_server.storage.schema import FORMAT_VERSION, metadata
from streampca_server.storage.transaction import Transaction

DIALECT = sqlite.dialect(paramstyle="named")
# A second copy of the format's number, in the file's header.
STAMP = f"PRAGMA user_version = {FORMAT_VERSION}"


def create(path: Path) -> None:
    """Build the database aside and link it in, so that an empty or partial one means damage."""
    if wal_of(path).exists() and not path.exists():
        raise damaged(path, "the database is missing, but its write-ahead log is there")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".new-") as draft:
        with closing(sqlite3.connect(draft.name, isolation_level=None)) as connection:
            # Larger pages write matrices twice as fast, at no cost to small commits.
            connection.execute("PRAGMA page_size = 16384")
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            with connection:
                migration.create(Transaction(connection.execute("BEGIN"), DIALECT))
                connection.execute(STAMP)
            connection.execute("PRAGMA journal_mode = WAL")
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return  # Another server got there first.
    for directory in path.parents[:2]:
        sync(directory)


def is_current(connection: sqlite3.Connection, path: Path) -> bool:
    """Raises if the store is too new, or nothing in it can be trusted."""
    db = Transaction(connection.execute("BEGIN"), DIALECT)
    try:
        if not migration.is_current(db, str(path)):
            return False
    except sqlite3.DatabaseError as error:
        # The models may be sound though the page with the format's number is not.
        (stamp,) = connection.execute("PRAGMA user_version").fetchone()
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if (code, stamp) != (sqlite3.SQLITE_CORRUPT, FORMAT_VERSION):
            raise
    finally:
        connection.rollback()
    for table in metadata.sorted_tables:
        db.rows(select(table).limit(0), {})  # Fails if a column's name is damaged.
    return True


def sync(path: Path) -> None:
    """Never the database itself: closing any descriptor of it drops this process's locks on it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # Its fsync does not reach the disk.
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def wal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def damaged(path: Path, fault: str) -> DataLossError:
    return DataLossError(
        f"{path} is damaged or is not a streampca store, and was left untouched: {fault}; "
        "`streampca-store backup` saves any models that can still be read",
        "STORE_DAMAGED",
    )
