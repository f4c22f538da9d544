"""The default store: one SQLite database in a private directory."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TypeVar

from streampca._core.errors import (
    DataLossError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
)
from streampca_server.storage import migration, sqlite_file
from streampca_server.storage.sqlite_file import DIALECT, damaged, wal_of
from streampca_server.storage.sqlite_maintenance import WAL_BYTES, Maintenance
from streampca_server.storage.transaction import OneStatement, SecondStatementError, Transaction

T = TypeVar("T")
_FILE_NAME = "streampca.db"
# Another server on the same store may hold the write lock for as long as a 1 GiB write takes.
_BUSY_SECONDS = 60
_MAINTENANCE_SECONDS = 0.1
_PRAGMAS = (
    # In WAL mode only FULL syncs each commit, and macOS needs fullfsync to reach the disk.
    "synchronous = FULL",
    "fullfsync = ON",
    # `maintain` does this once callers have their replies.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {WAL_BYTES}",
    # Overwrite whatever is freed, as it may be rows of a model that is deleted later.
    "secure_delete = ON",
    # Notice a damaged page before writing to it.
    "cell_size_check = ON",
)


class Sqlite:
    """Opens the store in `directory`, making it if there is none."""

    is_local = True

    def __init__(self, directory: Path, *, create: bool = True) -> None:
        self.name = str(directory)
        self._path = directory.resolve() / _FILE_NAME
        if not (create or self._path.exists()):
            raise NotFoundError(f"there is no streampca store in {directory}")
        if directory.is_file():
            raise InvalidArgumentError(f"the store {directory} is a file; give a directory")
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._idle: list[sqlite3.Connection] = []
        self._maintenance: Maintenance | None = None
        try:
            if not self._path.exists():
                sqlite_file.create(self._path)
            self._open(may_write=create)
        except (sqlite3.Error, UnicodeDecodeError) as failure:
            # A full disk, or a lock, says nothing of what the store holds.
            if not isinstance(_explain(failure), UnavailableError | ResourceExhaustedError):
                raise damaged(self._path, str(failure)) from failure
            raise UnavailableError(
                f"cannot open the store {self._path}: {failure}; "
                "check that its disk has room and can be written"
            ) from failure

    def _open(self, *, may_write: bool) -> None:
        path = self._path
        if not (size := path.stat().st_size):
            raise damaged(path, "the file is empty")
        # A writable connection folds an existing WAL into the database when it closes. A read-only
        # one leaves behind the WAL that it had to make.
        has_wal = wal_of(path).exists()
        self._connect = partial(_connect, path, "ro" if has_wal else "rw", may_write=may_write)
        with closing(self._connect()) as connection:
            is_current = sqlite_file.is_current(connection, path)
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
        if may_write:
            # SQLite reads the lost end of a page as zeros. Only a WAL could hold the real bytes.
            if not has_wal and size % page_size:
                raise damaged(path, "the file ends inside a page")
            self._connect = partial(_connect, path, "rw")
            if not is_current:
                self._upgrade()
            self._maintenance = Maintenance(path, partial(self._connect, _MAINTENANCE_SECONDS))
            self._maintenance.rebuild_if_old()
        self._idle.append(self._connect())
        # A killed server may have written a commit without syncing it. This syncs the WAL before
        # any reader sees that commit.
        with suppress(FileNotFoundError):
            sqlite_file.sync(wal_of(path))

    def _upgrade(self) -> None:
        with closing(self._connect()) as connection, connection:
            db = Transaction(connection.execute("BEGIN IMMEDIATE"), DIALECT)
            migration.upgrade(db, str(self._path))
            connection.execute(sqlite_file.STAMP)

    def quick_read(self, body: Callable[[Transaction], T]) -> T:
        # Every small call comes this way, so it uses no context managers.
        try:
            connection = self._idle.pop()
            try:
                return body(OneStatement(connection.cursor(), DIALECT))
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
                yield (db := Transaction(connection.execute(begin), DIALECT))
                if begin == "BEGIN":
                    connection.rollback()  # A commit fails if the reader got past any damage.
            if db.needs_erasure and self._maintenance:
                self._maintenance.needs_erasure = True
        except sqlite3.Error as failure:
            if error := _explain(failure):
                raise error from failure
            raise

    def maintain(self, *, is_idle: bool = False) -> None:
        if self._maintenance and (self._maintenance.needs_erasure or not is_idle):
            self._maintenance.run()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if self._maintenance:
            self._maintenance.close()
            self._maintenance = None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        finally:
            self._idle.append(connection)


def _explain(failure: Exception) -> Error | None:
    """Our error for the driver's, or None if it points to a fault of ours."""
    match getattr(failure, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL:
            return ResourceExhaustedError("the store's disk is full", "STORE_FULL")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return DataLossError(f"the store is damaged: {failure}", "STORE_DAMAGED")
        case 0 | sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT:
            return None
    return UnavailableError(f"the store cannot be used: {failure}", "STORE_UNAVAILABLE")


def _connect(
    path: Path, mode: str, timeout: float = _BUSY_SECONDS, *, may_write: bool = True
) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        uri=True,
        timeout=_BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    # Damaged text must reach its row's checksum, and not fail the whole statement.
    connection.text_factory = methodcaller("decode", "utf-8", "replace")
    try:
        if not may_write:
            # With a writable schema, SQLite reads what is left of a file that has been cut short.
            connection.executescript("PRAGMA writable_schema = ON; PRAGMA query_only = ON")
        for pragma in (*_PRAGMAS, f"busy_timeout = {int(timeout * 1000)}"):
            connection.execute(f"PRAGMA {pragma}")
    except BaseException:
        connection.close()
        raise
    return connection
