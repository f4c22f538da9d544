"""A whole store copied into an empty one, of either kind, while servers go on using the source."""

import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Boolean, Table, bindparam, select, tuple_
from xxhash import xxh3_64_digest

from streampca._core.errors import AlreadyExistsError
from streampca_server.storage.database import Database
from streampca_server.storage.models import retire_up_to
from streampca_server.storage.records import damaged
from streampca_server.storage.schema import metadata, models, retired, store_format
from streampca_server.storage.transaction import Transaction, key

# A row holds at most 1 MiB.
_PAGE_ROWS = 64


def copy_store(source: Database, target: Database) -> int:
    """Copy one instant of the source in one transaction, and return the number of models."""
    with source.reading() as old, target.writing(None) as new:
        # A store that has deleted models still owes their IDs fresh revision numbers.
        if any(new.rows(select(table).limit(1), {}) for table in (models, retired)):
            raise AlreadyExistsError(f"the store {target.name} has been used; name an empty one")
        counts = {t: _copy(t, old, new) for t in metadata.sorted_tables if t is not store_format}
        # The source may go on to use numbers that the copy never hears of, though not one a
        # microsecond. Giving them out again would invert old scores with other components.
        retire_up_to(new, int(time.time()) * 1_000_000)
    return counts[models]


def _copy(table: Table, old: Transaction, new: Transaction) -> int:
    insert, count = table.insert(), 0
    switches = [column.name for column in table.c if isinstance(column.type, Boolean)]
    for row in _rows(table, old):
        if "checksum" in row and xxh3_64_digest(row["data"]) != row["checksum"]:
            raise damaged(row["model_id"], f"a row of its {table.name} is corrupt")
        new.run(insert, row | {name: bool(row[name]) for name in switches})
        count += 1
    return count


def _rows(table: Table, db: Transaction) -> Iterator[dict[str, Any]]:
    keys = list(table.primary_key)
    query = select(table).order_by(*keys).limit(_PAGE_ROWS)
    following = query.where(
        tuple_(*keys) > tuple_(*(bindparam(f"_{k.name}", type_=k.type) for k in keys))
    )
    page = db.rows(query, {})
    while page:
        rows = [dict(zip(table.c.keys(), values, strict=True)) for values in page]
        yield from rows
        page = db.rows(following, key(**{column.name: rows[-1][column.name] for column in keys}))
