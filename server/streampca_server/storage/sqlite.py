"""The default store: one SQLite database in a private directory."""

import os
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import structlog
from sqlalchemy import NullPool, create_engine
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from streampca._core.errors import (
    DataLossError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
)
from streampca_server.storage.schema import FORMAT_VERSION, check_format, metadata, store_format
from streampca_server.storage.transaction import OneStatement, SecondStatementError, Transaction

T = TypeVar("T")
_DIALECT = sqlite.dialect(paramstyle="named")
_FILE_NAME = "streampca.db"
# Another server on the same store may hold the write lock for as long as a 1 GiB write takes.
_BUSY_SECONDS = 60
_WAL_BYTES = 4 << 20
_PRAGMAS = (
    # In WAL mode only FULL syncs each commit, and macOS needs fullfsync to reach the disk.
    "synchronous = FULL",
    "fullfsync = ON",
    # `maintain` does this once callers have their replies.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {_WAL_BYTES}",
    # Some builds overwrite every freed page, which doubles the cost of compaction.
    "secure_delete = FAST",
)

log = structlog.get_logger()


class Sqlite:
    """Opens the store in `directory`, making it if there is none."""

    is_local = True

    def __init__(self, directory: Path, *, create: bool = True) -> None:
        self.name = str(directory)
        self._path = directory.resolve() / _FILE_NAME
        self._wal = _wal_of(self._path)
        if not (create or self._path.exists()):
            raise NotFoundError(f"there is no streampca store in {directory}")
        if directory.is_file():
            raise InvalidArgumentError(f"the store {directory} is a file; give a directory")
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            if not self._path.exists():
                _create(self._path)
            _check(self._path)
            # A killed server may have written a commit without syncing it. This syncs the WAL
            # before any reader sees that commit.
            self._idle = [_connect(self._path)]
            self._checkpoint()
        except (sqlite3.Error, DBAPIError) as failure:
            raise UnavailableError(
                f"cannot open the store {self._path}: {getattr(failure, 'orig', failure)}; "
                "check that its disk has room and can be written"
            ) from failure

    def quick_read(self, body: Callable[[Transaction], T]) -> T:
        # Every small call comes this way, so it uses no context managers.
        try:
            connection = self._idle.pop()
            try:
                return body(OneStatement(connection.cursor(), _DIALECT))
            finally:
                self._idle.append(connection)
        except (IndexError, SecondStatementError, sqlite3.Error):
            pass  # The usual way opens a connection, or explains the error.
        with self.reading() as db:
            return body(db)

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN")

    def writing(
        self, model_ids: Collection[str] | None, *, wait: bool = True
    ) -> AbstractContextManager[Transaction]:
        # A deferred transaction that turns into a write fails if another got ahead of it.
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        try:
            with self._connection() as connection, connection:
                yield Transaction(connection.execute(begin), _DIALECT)
        except sqlite3.Error as failure:
            if error := _explain(failure):
                raise error from failure
            raise

    def maintain(self) -> None:
        """Move a long WAL into the database. The next write then trims it to the size limit."""
        try:
            if self._wal.stat().st_size > _WAL_BYTES:
                self._checkpoint()
        except (sqlite3.Error, OSError) as failure:
            log.warning("could not checkpoint the store", cause=str(failure))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _checkpoint(self) -> None:
        with self._connection() as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = _connect(self._path)
        try:
            yield connection
        finally:
            self._idle.append(connection)


def _explain(failure: sqlite3.Error) -> Error | None:
    """Our error for the driver's, or None if it points to a fault of ours."""
    match getattr(failure, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL:
            return ResourceExhaustedError("the store's disk is full", "STORE_FULL")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return DataLossError(f"the store is damaged: {failure}", "STORE_DAMAGED")
        case 0 | sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT:
            return None
    return UnavailableError(f"the store cannot be used: {failure}", "STORE_UNAVAILABLE")


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw",
        uri=True,
        timeout=_BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    return connection


def _create(path: Path) -> None:
    """Build the database aside and link it in, so that an empty or partial one means damage."""
    if _wal_of(path).exists() and not path.exists():
        raise _damaged(path, "the database is missing, but its write-ahead log is there")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".new-") as draft:
        engine = create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(draft.name), poolclass=NullPool
        )
        with engine.connect() as db:
            # Larger pages write matrices twice as fast, at no cost to small commits.
            db.exec_driver_sql("PRAGMA page_size = 16384")
            metadata.create_all(db)
            db.execute(store_format.insert(), {"version": FORMAT_VERSION})
            db.commit()
            db.exec_driver_sql("PRAGMA journal_mode = WAL")
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return  # Another server got there first.
    for directory in path.parents[:2]:
        sync_directory(directory)


def sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def _check(path: Path) -> None:
    """Refuse a newer or damaged store, without changing it."""
    if not path.stat().st_size:
        raise _damaged(path, "the file is empty")
    # A writable connection folds an existing WAL into the database when it closes. A read-only
    # one leaves behind the WAL that it had to make.
    mode = "ro" if _wal_of(path).exists() else "rw"
    try:
        with closing(
            sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=_BUSY_SECONDS)
        ) as db:
            (version,) = db.execute("SELECT max(version) FROM store_format").fetchone()
            check_format(str(path), version)
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            (page_size,) = db.execute("PRAGMA page_size").fetchone()
            present = {name for (name,) in db.execute("SELECT name FROM sqlite_schema")}
    except sqlite3.DatabaseError as error:
        if isinstance(_explain(error), UnavailableError | ResourceExhaustedError):
            raise  # A full disk, or a lock, says nothing of what the store holds.
        raise _damaged(path, str(error)) from error
    if verdict != "ok":
        raise _damaged(path, " ".join(verdict.split()))
    # SQLite reads the lost end of a page as zeros. Only a WAL could hold the real bytes.
    if mode == "rw" and path.stat().st_size % page_size:
        raise _damaged(path, "the file ends inside a page")
    if missing := sorted(set(metadata.tables) - present):
        raise _damaged(path, f"it lacks the tables {', '.join(missing)}")


def _wal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _damaged(path: Path, fault: str) -> DataLossError:
    return DataLossError(
        f"{path} is damaged or is not a streampca store, and was left untouched: {fault}",
        "STORE_DAMAGED",
    )
