"""A store in PostgreSQL, which any number of servers can share.

Readers see one snapshot. Writers take an advisory lock for each model, in one order, so they wait
for each other and never deadlock or fail to serialize.
"""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import ClauseElement, func, select, text
from sqlalchemy.dialects.postgresql import psycopg as psycopg_dialect
from sqlalchemy.schema import CreateIndex, CreateTable
from xxhash import xxh32_intdigest

from streampca.errors import (
    DataLossError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
)
from streampca.extras import needs_extra
from streampca_server.storage.schema import FORMAT_VERSION, check_format, metadata, store_format
from streampca_server.storage.transaction import Transaction

with needs_extra("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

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
_SESSION = f"""
    SET search_path = {_SCHEMA};
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
# The timeout takes the locks from a server that froze, or lost its network, while holding them.
_BEGIN_WRITE = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SET LOCAL lock_timeout = '60s';
"""
_TABLES = text(f"SELECT tablename FROM pg_tables WHERE schemaname = '{_SCHEMA}'")


class Postgres:
    is_local = False

    def __init__(self, url: str, *, create: bool = True) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            given = {}
        # An unescaped @ or / would put part of the password where errors show it.
        is_split = "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}"
        if not url.startswith(("postgresql://", "postgres://")) or not given or is_split:
            raise InvalidArgumentError(
                "the store's URL must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
                "special characters percent-encoded"
            )
        self._conninfo = psycopg.conninfo.make_conninfo("", **(_CONNECTION_DEFAULTS | given))
        host, port = given.get("host", ""), given.get("port", 5432)
        self.name = f"postgresql://{host}:{port}/{given.get('dbname', '')}"
        self._idle: list[psycopg.Connection] = []
        self._prepare(create)

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def writing(self, model_ids: Collection[str] | None) -> AbstractContextManager[Transaction]:
        if model_ids is None:
            return self._transaction(
                f"{_BEGIN_WRITE} SELECT pg_advisory_xact_lock({_STORE_LOCK}, 0)"
            )
        keys = sorted({xxh32_intdigest(model_id.encode()) >> 1 for model_id in model_ids})
        locks = "".join(f"; SELECT pg_advisory_xact_lock({_MODEL_LOCKS}, {key})" for key in keys)
        shared = f"SELECT pg_advisory_xact_lock_shared({_STORE_LOCK}, 0)"
        return self._transaction(f"{_BEGIN_WRITE} {shared} {locks}")

    def tidy(self) -> None:
        """Autovacuum does it."""

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _prepare(self, create: bool) -> None:
        with self.writing(None) as db:
            if db.column(text("SHOW fsync"), {}) != ["on"]:
                raise FailedPreconditionError(
                    f"{self.name} runs with fsync off, so it could lose acknowledged writes"
                )
            if present := set(db.column(_TABLES, {})):
                if store_format.name in present:
                    check_format(self.name, *db.row(select(func.max(store_format.c.version)), {}))
                if missing := sorted(set(metadata.tables) - present):
                    raise DataLossError(
                        f"{self.name} is damaged, and was left untouched: its schema {_SCHEMA} "
                        f"lacks the tables {', '.join(missing)}",
                        "STORE_DAMAGED",
                    )
            elif create:
                _create(db)
            else:
                raise NotFoundError(f"there is no streampca store in {self.name}")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        try:
            connection = self._begun(begin.encode())
            try:
                yield Transaction(connection.cursor(binary=True), _DIALECT)
                connection.commit()
            finally:
                self._release(connection)
        except psycopg.Error as failure:
            if error := _explain(failure):
                raise error from failure
            raise

    def _begun(self, begin: bytes) -> psycopg.Connection:
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = psycopg.connect(self._conninfo, autocommit=True), True
            try:
                if is_new:
                    connection.execute(_SESSION.encode())
                connection.execute(begin, prepare=False)
                return connection
            except psycopg.Error:
                # One that was idle may have died with a database that is back by now.
                is_stale = connection.broken and not is_new
                connection.close()
                if not is_stale:
                    raise

    def _release(self, connection: psycopg.Connection) -> None:
        try:
            connection.rollback()
        except psycopg.Error:
            connection.close()
        else:
            self._idle.append(connection)


def _create(db: Transaction) -> None:
    # A role that may not create schemas can be given an empty one.
    if not db.column(text(f"SELECT 1 FROM pg_namespace WHERE nspname = '{_SCHEMA}'"), {}):
        db.run(text(f"CREATE SCHEMA {_SCHEMA}"), {})
    for table in metadata.sorted_tables:
        definitions: list[ClauseElement] = [CreateTable(table), *map(CreateIndex, table.indexes)]
        for definition in definitions:
            db.run(text(str(definition.compile(dialect=_DIALECT))), {})
    # Floats do not compress, and trying costs more than writing them.
    db.run(text("ALTER TABLE records ALTER data SET STORAGE EXTERNAL"), {})
    db.run(store_format.insert(), {"version": FORMAT_VERSION})


def _explain(failure: psycopg.Error) -> Error | None:
    """Our error for the driver's, or None if it points to a fault of ours."""
    cause = " ".join(str(failure).split())
    match failure:
        case psycopg.errors.DiskFull():
            return ResourceExhaustedError("the store's disk is full", "STORE_FULL")
        case psycopg.errors.DataCorrupted() | psycopg.errors.IndexCorrupted():
            return DataLossError(f"the store is damaged: {cause}", "STORE_DAMAGED")
        case (
            psycopg.OperationalError()
            | psycopg.InterfaceError()
            | psycopg.errors.InsufficientPrivilege()
            | psycopg.errors.ReadOnlySqlTransaction()
            | psycopg.errors.IdleInTransactionSessionTimeout()
        ):
            return UnavailableError(f"the store cannot be used: {cause}", "STORE_UNAVAILABLE")
    return None
