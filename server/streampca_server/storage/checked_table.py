"""Rows that are read as they were written, or else reported as damaged.

A row's checksum covers its key and its values. No checksum can show that a row has gone, or that a
damaged key has hidden it, so the manifest lists each key again and is asked when no row is found.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Table,
    and_,
    bindparam,
    literal_column,
    null,
    select,
    text,
)
from xxhash import xxh3_64_digest

from streampca._core.errors import DataLossError, quote
from streampca_server.storage.schema import manifest, metadata
from streampca_server.storage.transaction import Transaction, between, key, keyed

Row = tuple[Any, ...]

_LIST = text("INSERT INTO manifest VALUES (:table_name, :model_id, :entry) ON CONFLICT DO NOTHING")
_OF_MODEL = keyed(manifest, "table_name", "model_id")
_ENTRIES = select(manifest.c.entry).where(_OF_MODEL)
_UNLIST_ALL = manifest.delete().where(_OF_MODEL)
_UNLIST = _UNLIST_ALL.where(keyed(manifest, "entry"))
_UNLIST_RANGE = _UNLIST_ALL.where(between(manifest.c.entry))


class CheckedTable:
    """A row is a tuple of the table's columns but the checksum. A stored row ends with that too."""

    def __init__(self, table: Table) -> None:
        self.table, self.name = table, table.name
        self.columns = [column for column in table.c if column.name != "checksum"]
        self.stored = [*self.columns, table.c.checksum]
        self.select = select(*self.stored)
        self._names = [column.name for column in self.stored]
        self._positions = {name: n for n, name in enumerate(self._names)}
        self._types = [column.type.python_type for column in self.columns]
        self._keys = [column.name for column in table.primary_key]
        self._parameters = [f"_{name}" for name in self._keys]
        self._has_data = self.columns[-1].name == "data"
        # A small call reads the same row several times, and comparing is quicker than hashing.
        self._last_sound: Row = ()

        one = keyed(table, *self._keys)
        # A row that only the manifest knows comes back as nulls, which no checksum fits.
        lost = select(*(null() for _ in self.stored)).where(self.lists("_entry"))
        self._find = self.select.where(one).union_all(lost).limit(literal_column("1"))
        self._of_model = self.select.where(keyed(table, self._keys[0]))
        self._insert, self._update = table.insert(), table.update().where(one)
        self._delete = {
            length: table.delete().where(keyed(table, *self._keys[:length]))
            for length in range(1, len(self._keys) + 1)
        }

    def lists(self, entry_parameter: str) -> ColumnElement[bool]:
        """The condition for an entry in the manifest, of the model that the statement is about."""
        return and_(
            manifest.c.table_name == self.name,
            manifest.c.model_id == bindparam(self._parameters[0]),
            manifest.c.entry == bindparam(entry_parameter),
        )

    def find(self, db: Transaction, *row_key: object) -> Row | None:
        values = dict(zip(self._parameters, row_key, strict=True))
        values["_entry"] = entry(row_key[1:]) if len(row_key) > 1 else ""
        found = db.rows(self._find, values)
        return self.verified(found[0], *row_key) if found else None

    def of_model(self, db: Transaction, model_id: str) -> list[Row]:
        """All of a model's rows, in the order of their keys."""
        found = db.rows(self._of_model, {self._parameters[0]: model_id})
        rows = [stored[:-1] for stored in found if self.is_sound(stored) and stored[0] == model_id]
        if self.entries(db, model_id).difference(map(self.entry_of, rows)):
            raise self.damaged(model_id)
        return sorted(rows)

    def sound_rows(self, db: Transaction, query: ClauseElement, **values: object) -> list[Row]:
        """What a query that extends `select` finds. Damaged rows are left for `find` to report."""
        return [stored[:-1] for stored in db.rows(query, key(**values)) if self.is_sound(stored)]

    def entries(self, db: Transaction, model_id: str) -> set[str]:
        return set(db.column(_ENTRIES, key(table_name=self.name, model_id=model_id)))

    def insert(self, db: Transaction, row: Row) -> None:
        self._add(db, self.seal(row))

    def insert_stored(self, db: Transaction, rows: Sequence[Row]) -> None:
        db.run_each(self._insert, [dict(zip(self._names, row, strict=True)) for row in rows])
        self.add_to_manifest(db, rows)

    def add_to_manifest(self, db: Transaction, rows: Iterable[Row]) -> None:
        db.run_each(_LIST, [listing for row in rows if (listing := self._listing(row))])

    def update(self, db: Transaction, row: Row, changed: Iterable[str]) -> None:
        """Set the columns in which `row` differs from the stored one."""
        self._set(db, self.seal(row), (*changed, "checksum"))

    def put(self, db: Transaction, row: Row) -> None:
        stored = self.seal(row)
        if not self._set(db, stored, self._names[len(self._keys) :]):
            self._add(db, stored)

    def delete(self, db: Transaction, model_id: str, *rest: object) -> None:
        """Delete the rows whose keys begin with these values, sound or not."""
        values = dict(zip(self._parameters, (model_id, *rest), strict=False))
        db.run(self._delete[len(values)], values)
        listed, start = key(table_name=self.name, model_id=model_id), entry(rest)
        if rest:
            db.run(_UNLIST_RANGE, listed | key(first=start, last=f"{start[:-1]}\n"))
        else:
            db.run(_UNLIST_ALL, listed)

    def delete_rows(self, db: Transaction, rows: Sequence[Row]) -> None:
        keys = [dict(zip(self._parameters, row, strict=False)) for row in rows]
        db.run_each(self._delete[len(self._keys)], keys)
        db.run_each(_UNLIST, [key(**listing) for row in rows if (listing := self._listing(row))])

    def forget_damage(self, db: Transaction, model_id: str) -> None:
        """Leave a model with only its sound rows."""
        found = db.rows(self._of_model, {self._parameters[0]: model_id})
        sound = [stored for stored in found if self.is_sound(stored)]
        if len(sound) < len(found) or self.entries(db, model_id) != set(map(self.entry_of, sound)):
            self.delete(db, model_id)
            self.insert_stored(db, sound)

    def seal(self, row: Row) -> Row:
        """The row as either database gives it back, with its checksum."""
        row = tuple(
            [
                value if type(value) is kind or value is None or kind is bytes else kind(value)
                for kind, value in zip(self._types, row, strict=True)
            ]
        )
        self._remember(stored := (*row, self._checksum(row)))
        return stored

    def is_sound(self, stored: Row) -> bool:
        if stored != self._last_sound:
            if self._checksum(stored[:-1]) != stored[-1]:
                return False
            self._remember(stored)
        return True

    def verified(self, stored: Row, *row_key: object) -> Row:
        """The row without its checksum, if it is sound and its key begins with these values."""
        row = stored[:-1]
        if not self.is_sound(stored) or row[: len(row_key)] != row_key:
            raise self.damaged(str(row_key[0]))
        return row

    def entry_of(self, row: Row) -> str:
        return entry(row[1 : len(self._keys)])

    def damaged(self, model_id: str) -> DataLossError:
        return damaged(model_id, f"a row of the table {self.name} is corrupt or missing")

    def _add(self, db: Transaction, stored: Row) -> None:
        db.run(self._insert, dict(zip(self._names, stored, strict=True)))
        if listing := self._listing(stored):
            db.run(_LIST, listing)

    def _set(self, db: Transaction, stored: Row, names: Iterable[str]) -> bool:
        values = {name: stored[self._positions[name]] for name in names}
        values.update(zip(self._parameters, stored, strict=False))
        return bool(db.run(self._update, values))

    def _remember(self, stored: Row) -> None:
        if not self._has_data:
            self._last_sound = stored

    def _listing(self, row: Row) -> dict[str, object] | None:
        # Listing the log would cost every small write a page. The model's row count covers it.
        if self.name == "records" and row[1] == "update":
            return None
        return {"table_name": self.name, "model_id": row[0], "entry": self.entry_of(row)}

    def _checksum(self, row: Row) -> bytes:
        if self._has_data and isinstance(row[-1], bytes | memoryview):
            row = *row[:-1], xxh3_64_digest(row[-1])
        return checksum(row)


@cache
def checked(table: Table) -> CheckedTable:
    return CheckedTable(table)


def checked_tables() -> list[CheckedTable]:
    return [checked(table) for table in metadata.sorted_tables if "checksum" in table.c]


def checksum(row: Row) -> bytes:
    """A row's `data` is given as its own digest."""
    # Not repr, whose escapes depend on the version of Unicode.
    return xxh3_64_digest(ascii(row).encode())


def entry(rest_of_key: Iterable[object]) -> str:
    """Names are printable, so none holds a tab."""
    return "".join([f"{part}\t" for part in rest_of_key])


def damaged(model_id: str, fault: str) -> DataLossError:
    return DataLossError(f"model {quote(model_id)} is damaged: {fault}", "STORE_DAMAGED")
