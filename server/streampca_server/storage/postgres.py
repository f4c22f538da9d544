"""A store in PostgreSQL, which any number of servers can share.

Readers see one snapshot. Writers take an advisory lock for each model, in one order, so they wait
for each other and never deadlock or fail to serialize.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

from sqlalchemy import text
from sqlalchemy.dialects.postgresql import psycopg as psycopg_dialect
from xxhash import xxh32_intdigest

from streampca._core.errors import (
    DataLossError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
)
from streampca._core.extras import needs_extra
from streampca_server.storage import migration
from streampca_server.storage.transaction import (
    LockedError,
    OneStatement,
    SecondStatementError,
    Transaction,
)

with needs_extra("postgres"):
    import psycopg
    from psycopg import errors
    from psycopg.conninfo import conninfo_to_dict

    from streampca_server.storage import standbys
    from streampca_server.storage.pool import Pool

T = TypeVar("T")
_DIALECT = psycopg_dialect.dialect()  # type: ignore[no-untyped-call]
_SCHEMA = "streampca"
# The first halves of our advisory locks' keys: one lock on the whole store, and one for each model.
_STORE_LOCK, _MODEL_LOCKS = 0x70636130, 0x70636131
# A database that has vanished must fail calls in seconds, and not when TCP gives up.
_CONNECTION_DEFAULTS = {
    "application_name": "streampca",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
    "target_session_attrs": "read-write",
}
# synchronous_commit is set even if it is on, or a later change to the cluster's would reach us.
# Only a warning tells of a commit that did not wait for its standby.
# The TCP limit frees the locks of a server that stopped reading in the middle of a result.
_SESSION = f"""
    SET search_path = {_SCHEMA};
    SET client_encoding = 'UTF8';
    SET client_min_messages = warning;
    SET tcp_user_timeout = '30s';
    SELECT set_config(
        'synchronous_commit',
        coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'),
        false
    )
"""
# The timeout takes the locks from a server that froze, or lost its network, while holding them.
_BEGIN_WRITE = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '30s';
"""
_WAIT, _WAIT_BRIEFLY = "SET LOCAL lock_timeout = '60s';", "SET LOCAL lock_timeout = '100ms';"
_LOCKED = text(
    f"""SELECT classid::int, objid::int FROM pg_locks
    WHERE locktype = 'advisory' AND classid IN ({_STORE_LOCK}, {_MODEL_LOCKS})
    AND mode = 'ExclusiveLock' AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
)


class Postgres:
    is_local = False

    def __init__(self, url: str, *, create: bool = True) -> None:
        given = _read_url(url)
        host, port = given.get("host", ""), given.get("port", 5432)
        self.name = f"postgresql://{host}:{port}/{given.get('dbname', '')}"
        self._pool = Pool(_CONNECTION_DEFAULTS | given, _SESSION)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise
        # A server can start, and a backup be taken, while a standby is away.
        if create:
            self._pool.await_standbys()

    def quick_read(self, body: Callable[[Transaction], T]) -> T:
        with suppress(SecondStatementError, psycopg.Error), self._pool.lend() as connection:
            return body(OneStatement(connection.cursor(binary=True), _DIALECT))
        with self.reading() as db:
            return body(db)

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def writing(
        self, model_ids: Collection[str] | None, *, wait: bool = True
    ) -> Iterator[Transaction]:
        if model_ids is None:
            locks = f"SELECT pg_advisory_xact_lock({_STORE_LOCK}, 0);"
        else:
            locks = f"SELECT pg_advisory_xact_lock_shared({_STORE_LOCK}, 0);" + "".join(
                f"SELECT pg_advisory_xact_lock({_MODEL_LOCKS}, {key});"
                for key in sorted(set(map(_lock_key, model_ids)))
            )
        begin = _BEGIN_WRITE + (_WAIT + locks if wait else _WAIT_BRIEFLY + locks + _WAIT)
        has_locks = False
        try:
            with self._transaction(begin, is_write=True) as db:
                has_locks = True
                yield db
        except UnavailableError as error:
            if wait or has_locks or not isinstance(error.__cause__, errors.LockNotAvailable):
                raise
            raise LockedError(self._locked_among(model_ids or ())) from None

    def maintain(self, *, is_idle: bool = False) -> None:
        """Autovacuum does it."""

    def close(self) -> None:
        self._pool.close()

    def _prepare(self, create: bool) -> None:
        with self.reading() as db:
            if db.column(text("SHOW fsync"), {}) != ["on"]:
                raise FailedPreconditionError(
                    f"{self.name} runs with fsync off, so it could lose acknowledged writes"
                )
            if (encoding := db.row(text("SHOW server_encoding"), {})[0]) != "UTF8":
                raise FailedPreconditionError(
                    f"{self.name} has the encoding {encoding}, and model IDs need UTF8"
                )
            if migration.present_tables(db) and (migration.is_current(db, self.name) or not create):
                return
        if not create:
            raise NotFoundError(f"there is no streampca store in {self.name}")
        with self.writing(None) as db:
            # Another server may have got there first.
            if migration.present_tables(db):
                migration.upgrade(db, self.name)
            else:
                _create(db)

    def _locked_among(self, model_ids: Collection[str]) -> list[str] | None:
        """The models that others are writing, or None if somebody holds the whole store."""
        held = set(self.quick_read(lambda db: db.rows(_LOCKED, {})))
        if (_STORE_LOCK, 0) in held:
            return None
        return [each for each in model_ids if (_MODEL_LOCKS, _lock_key(each)) in held]

    @contextmanager
    def _transaction(self, begin: str, *, is_write: bool = False) -> Iterator[Transaction]:
        for may_be_stale in (True, False):
            is_lost = has_begun = False
            try:
                with self._pool.lend() as connection:
                    try:
                        cursor = connection.cursor(binary=True)
                        cursor.execute(begin.encode(), prepare=False, binary=False)
                        has_begun = True
                        yield Transaction(cursor, _DIALECT)
                        if is_write:
                            standbys.commit(cursor)
                        else:
                            connection.commit()
                        return
                    finally:
                        is_lost = connection.closed
            except psycopg.Error as failure:
                # An idle connection may have died with a database that is back by now.
                if may_be_stale and is_lost and not has_begun:
                    continue
                if error := _explain(failure, is_lost):
                    raise error from failure
                raise


def _lock_key(model_id: str) -> int:
    return xxh32_intdigest(model_id.encode()) >> 1


def _read_url(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:
        given = {}
    # An unescaped @ or / would put part of the password where errors show it.
    is_split = "@" in f"{given.get('host')}{given.get('dbname')}"
    has_ports = re.fullmatch(r"[\d,]*", str(given.get("port", "")))
    if not (url.startswith(("postgresql://", "postgres://")) and given and has_ports) or is_split:
        raise InvalidArgumentError(
            "the store's URL must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
            "special characters percent-encoded"
        )
    return given


def _create(db: Transaction) -> None:
    # A role that may not create schemas can be given an empty one.
    if not db.column(text(f"SELECT 1 FROM pg_namespace WHERE nspname = '{_SCHEMA}'"), {}):
        db.run(text(f"CREATE SCHEMA {_SCHEMA}"), {})
    migration.create(db)
    # Floats do not compress, and trying costs more than writing them.
    db.run(text("ALTER TABLE records ALTER data SET STORAGE EXTERNAL"), {})


def _explain(failure: psycopg.Error, is_lost: bool) -> Error | None:
    """Our error for the driver's, or None if it points to a fault of ours."""
    cause = " ".join(str(failure).split())
    unavailable = UnavailableError(f"the store cannot be used: {cause}", "STORE_UNAVAILABLE")
    # Whatever the last words of a connection were, its commit may have gone through.
    if is_lost:
        return unavailable
    match failure:
        case errors.DiskFull():
            return ResourceExhaustedError("the store's disk is full", "STORE_FULL")
        case errors.DataCorrupted() | errors.IndexCorrupted() | errors.UndefinedTable():
            return DataLossError(f"the store is damaged: {cause}", "STORE_DAMAGED")
        case (
            errors.OperationalError()
            | errors.InterfaceError()
            | errors.InsufficientPrivilege()
            | errors.ReadOnlySqlTransaction()
        ):
            return unavailable
    return None
