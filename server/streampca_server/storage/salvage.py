"""Reading as much as can be read of a store that may be damaged, in either format."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Select, Text, bindparam, select, text, type_coerce

from streampca._core.errors import DataLossError
from streampca_server.storage import migration, schema
from streampca_server.storage.checked_table import CheckedTable, Row, checked_tables
from streampca_server.storage.transaction import Transaction, key

_SAVEPOINT, _ROLL_BACK, _RELEASE = (
    text(f"{verb} attempt") for verb in ("SAVEPOINT", "ROLLBACK TO", "RELEASE")
)
_BATCH_BYTES = 8 << 20


class StoreReader:
    """Its rows come in the present format."""

    def __init__(self, db: Transaction) -> None:
        self._db, self._is_format_1 = db, False
        with suppress(DataLossError), attempt(db):
            self._is_format_1 = migration.version(db) == 1
        names = migration.FORMAT_1 if self._is_format_1 else migration.present_tables(db)
        self.tables = [table for table in checked_tables() if table.name in names]
        self._by_index: dict[CheckedTable, Select[Any]] = {}
        self._by_scan: dict[CheckedTable, Select[Any]] = {}
        for table in self.tables:
            is_old = self._is_format_1
            query = select(migration.format_1_table(table.name)) if is_old else table.select
            owner = type_coerce(query.selected_columns[0], Text)
            self._by_index[table] = query.where(owner == bindparam("_id"))
            # No index serves a condition on an expression.
            self._by_scan[table] = query.where(owner + "" == bindparam("_id"))

    def model_ids(self) -> list[str]:
        """From every table, so that a model is named whichever of them has lost it."""
        owners = [query.selected_columns[0] for query in self._by_index.values()]
        if not self._is_format_1:
            owners.append(schema.manifest.c.model_id)
        found: set[object] = set()
        failures = []
        for owner in owners:
            try:
                with attempt(self._db):
                    found.update(self._db.column(select(owner).distinct(), {}))
            except DataLossError as error:
                failures.append(error)
        if len(failures) > 1 and not found:
            raise failures[0]
        return sorted(each for each in found if isinstance(each, str) and each.isprintable())

    def count_listed(self, table: CheckedTable, model_id: str) -> int | None:
        """None if the manifest cannot say."""
        if not self._is_format_1:
            with suppress(DataLossError), attempt(self._db):
                return len(table.entries(self._db, model_id))
        return None

    def batches(self, table: CheckedTable, model_id: str, *, scan: bool) -> Iterator[list[Row]]:
        """A model's stored rows, sound or not. A scan is slow, but needs no index."""
        query = (self._by_scan if scan else self._by_index)[table]
        batch, size = [], 0
        with attempt(self._db):
            for row in self._db.stream(query, key(id=model_id)):
                batch.append(migration.from_format_1(table, row) if self._is_format_1 else row)
                size += sum(len(v) if isinstance(v, bytes | str) else 64 for v in row)
                if size > _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        yield batch


@contextmanager
def attempt(db: Transaction) -> Iterator[None]:
    """On damage, undo the block and raise DataLossError. The transaction can go on."""
    db.run(_SAVEPOINT, {})
    try:
        yield
    except Exception as error:
        if not _is_damage(error):
            raise
        db.run(_ROLL_BACK, {})
        db.run(_RELEASE, {})
        if isinstance(error, DataLossError):
            raise
        raise DataLossError(f"the store is damaged: {error}", "STORE_DAMAGED") from error
    db.run(_RELEASE, {})


def _is_damage(error: Exception) -> bool:
    return (
        isinstance(error, DataLossError | UnicodeDecodeError)
        or getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT
        # PostgreSQL's class of internal errors, which includes corrupt data and indexes.
        or str(getattr(error, "sqlstate", "")).startswith("XX")
    )
