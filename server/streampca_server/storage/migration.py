"""Creating a store's tables, and bringing an older store up to date, on either database.

Each function works inside its caller's transaction, so a migration happens whole or not at all.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    MetaData,
    Select,
    Table,
    bindparam,
    func,
    select,
    text,
    tuple_,
)
from sqlalchemy.schema import CreateIndex, CreateTable
from xxhash import xxh3_64_digest

from streampca._core.errors import DataLossError, FailedPreconditionError
from streampca_server.storage import models
from streampca_server.storage.checked_table import CheckedTable, Row, checked, checksum
from streampca_server.storage.schema import FORMAT_VERSION, metadata, records, store_format
from streampca_server.storage.transaction import Transaction, key, keyed

# Each table's name and columns in format 1. What has been renamed since makes every write fail on a
# server of that format that is still running, as its rows would have no valid checksums.
FORMAT_1 = {
    "models": "models id revision n_samples origin checkpoint log_cost first_served last_served "
    "served_bytes created_at updated_at definition",
    "tombstones": "retired model_id revision",
    "records": "records model_id kind revision part checksum data",
    "served": "served model_id revision fitted released_bytes released_at",
    "tags": "tags model_id name revision",
    "series": "series model_id name expires_at checksum data",
    "receipts": "receipts model_id kind name sequence revision n_samples expires_at",
}
_PRESENT = {
    "sqlite": text("SELECT name FROM sqlite_schema WHERE type = 'table'"),
    "postgresql": text("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"),
}
_VERSION = select(func.max(store_format.c.version))
_CREATED = select(store_format.c.tables)
_RESEAL = records.update().where(keyed(records, "model_id", "kind", "revision", "part"))
_PAGE_ROWS = 1000


def version(db: Transaction) -> Any:
    return db.row(_VERSION, {})[0]


def present_tables(db: Transaction) -> set[str]:
    return set(db.column(_PRESENT[db.dialect.name], {}))


def is_current(db: Transaction, store: str) -> bool:
    """Whether `upgrade` has nothing to do. Raises if the store is too new, or has lost a table."""
    present = present_tables(db)
    found = version(db) if store_format.name in present else None
    if found is None:
        expected = {store_format.name}
    elif found == 1:
        expected = {layout.split()[0] for layout in FORMAT_1.values()}
    elif found == FORMAT_VERSION:
        created = set(str(db.row(_CREATED, {})[0]).split())
        if unknown := sorted(created.intersection(present).difference(metadata.tables)):
            raise _too_new(store, f"the tables {', '.join(unknown)}")
        expected = created.intersection(metadata.tables)
    else:
        raise _too_new(store, f"format {found}")
    if (missing := sorted(expected.difference(present))) or found is None:
        raise DataLossError(
            f"{store} is damaged or is not a streampca store, and was left untouched: it lacks "
            + (f"the tables {', '.join(missing)}" if missing else "its format's number"),
            "STORE_DAMAGED",
        )
    return found == FORMAT_VERSION and set(metadata.tables) <= present


def create(db: Transaction) -> None:
    """Create the tables that are not present."""
    present = present_tables(db)
    for table in metadata.sorted_tables:
        if table.name not in present:
            db.define(CreateTable(table))
            for index in table.indexes:
                db.define(CreateIndex(index))
    db.run(store_format.delete(), {})
    db.run(store_format.insert(), {"version": FORMAT_VERSION, "tables": " ".join(metadata.tables)})


def upgrade(db: Transaction, store: str) -> None:
    if is_current(db, store):
        return
    if version(db) == FORMAT_VERSION:
        create(db)
        return
    # The records are most of a store, so they stay where they are. The other tables are made anew.
    aside = {name: f"old_{name}" for name in FORMAT_1 if name != records.name}
    db.define(text("ALTER TABLE store_format ADD tables TEXT NOT NULL DEFAULT ''"))
    db.define(text("DROP INDEX served_by_bytes"))
    for name, new_name in aside.items():
        db.define(text(f"ALTER TABLE {FORMAT_1[name].split()[0]} RENAME TO {new_name}"))
    create(db)
    for name, new_name in aside.items():
        table = checked(metadata.tables[name])
        for page in _pages(db, select(format_1_table(name, new_name)), table):
            table.insert_stored(db, [from_format_1(table, row) for row in page])
        db.define(text(f"DROP TABLE {new_name}"))
    _reseal_records(db)
    models.retire_up_to(db, 0)  # Gives each model the floor that a restored store has.


@cache
def format_1_table(name: str, called: str = "") -> Table:
    old_name, *columns = FORMAT_1[name].split()
    return Table(called or old_name, MetaData(), *map(Column, columns))


def from_format_1(table: CheckedTable, old: Row) -> Row:
    """The stored row for one of format 1. Data that failed its old checksum fails the new one."""
    values = dict(zip(FORMAT_1[table.name].split()[1:], old, strict=True))
    values["kept_until"] = values.get("expires_at")
    row = tuple(values.get(c.name, getattr(c.default, "arg", None)) for c in table.columns)
    try:
        stored = table.seal(row)
        is_sound = "data" not in values or xxh3_64_digest(values["data"]) == values["checksum"]
    except (TypeError, ValueError):
        raise table.damaged(str(row[0])) from None
    return stored if is_sound else (*stored[:-1], b"")


def _pages(db: Transaction, query: Select[Any], table: CheckedTable) -> Iterator[list[Row]]:
    """The rows of a query whose first columns are the table's key."""
    length = len(table.table.primary_key)
    keys: list[ColumnElement[Any]] = list(query.selected_columns)[:length]
    first = query.order_by(*keys).limit(_PAGE_ROWS)
    following = first.where(tuple_(*keys) > tuple_(*(bindparam(f"_{n}") for n in range(length))))
    page = db.rows(first, {})
    while page:
        yield page
        page = db.rows(following, {f"_{n}": page[-1][n] for n in range(length)})


def _reseal_records(db: Transaction) -> None:
    """An old checksum is the digest of the data, so the new one can be made without the data."""
    table = checked(records)
    for page in _pages(db, select(*records.primary_key, records.c.checksum), table):
        changes = [
            key(model_id=row[0], kind=row[1], revision=row[2], part=row[3])
            | {"checksum": checksum(row)}
            for row in page
        ]
        db.run_each(_RESEAL, changes)
        table.add_to_manifest(db, page)


def _too_new(store: str, what: str) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"the store {store} has {what}, which this streampca does not know; open it with the "
        "release that wrote it, or a later one",
        "STORE_FORMAT",
    )
