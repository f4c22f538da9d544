"""The `models` table: one row that says where each model stands."""

import time
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func

from streampca._core.errors import DataLossError, NotFoundError, quote
from streampca_server.storage.checked_table import checked, checked_tables
from streampca_server.storage.schema import models, receipts, series, tombstones
from streampca_server.storage.transaction import Transaction, key

# No model has this ID. Its tombstone retires numbers for every model of a store that is a copy.
_ALL = ""
_MODELS, _TOMBSTONES = checked(models), checked(tombstones)
_PAGE = (
    _MODELS.select.where(models.c.id > bindparam("_after"), models.c.id >= bindparam("_prefix"))
    # Not LIKE, which SQLite matches without regard to case.
    .where(func.substr(models.c.id, 1, bindparam("_length")) == bindparam("_prefix"))
    .order_by(models.c.id)
    .limit(bindparam("_size"))
)


class ModelRow(NamedTuple):
    id: str
    revision: int
    n_samples: int
    origin: int
    checkpoint: int
    log_cost: int
    first_served: int
    last_served: int
    served_bytes: int
    created_at: float
    updated_at: float
    definition: str
    floor: int = 0

    @property
    def last_used(self) -> int:
        """The next revision follows this number."""
        return max(self.revision, self.floor)


def find(db: Transaction, model_id: str) -> ModelRow | None:
    row = _MODELS.find(db, model_id)
    return None if row is None else ModelRow._make(row)


def get(db: Transaction, model_id: str) -> ModelRow:
    if (row := find(db, model_id)) is None:
        raise not_found(model_id)
    return row


def not_found(model_id: str) -> NotFoundError:
    return NotFoundError(f"there is no model {quote(model_id)}", "MODEL_NOT_FOUND")


def create(db: Transaction, model_id: str, definition: str, now: float) -> ModelRow:
    """An empty model, standing at the last revision that its ID has had."""
    last = max(_retired(db, model_id), _retired(db, _ALL))
    _TOMBSTONES.delete(db, model_id)
    row = ModelRow(model_id, last, 0, last + 1, 0, 0, 0, 0, 0, now, now, definition)
    _MODELS.insert(db, row)
    return row


def update(db: Transaction, row: ModelRow, **changes: Any) -> None:
    """`row` must be the model's row as it stands, since the new checksum is made from it."""
    _MODELS.update(db, row._replace(**changes), changes)


def page(db: Transaction, after: str, prefix: str, size: int) -> list[ModelRow]:
    """Damaged models are left out."""
    limit = size
    while True:
        found = db.rows(_PAGE, key(after=after, prefix=prefix, length=len(prefix), size=limit))
        rows = [ModelRow._make(stored[:-1]) for stored in found if _MODELS.is_sound(stored)]
        if len(rows) == size or len(found) < limit:
            return rows
        limit += size - len(rows)


def series_names(db: Transaction, model_id: str) -> list[str]:
    return sorted(entry[:-1] for entry in checked(series).entries(db, model_id))


def delete(db: Transaction, model_id: str) -> ModelRow:
    """Returns the model's last row, or an empty one if that is damaged."""
    try:
        row = get(db, model_id)
    except DataLossError:
        row = ModelRow(model_id, beyond_every_revision(), 0, 0, 0, 0, 0, 0, 0, 0.0, 0.0, "")
    for each in checked_tables():
        if each.table is receipts:  # They outlive their model.
            each.forget_damage(db, model_id)
        else:
            each.delete(db, model_id)
    _TOMBSTONES.insert(db, (model_id, row.revision))
    db.needs_erasure = True
    return row


def retire_up_to(db: Transaction, revision: int) -> None:
    """Make every model's next revision, and every new model's first, come after this number."""
    floor, after = max(revision, _retired(db, _ALL)), ""
    if floor:
        _TOMBSTONES.put(db, (_ALL, floor))
    while floor and (rows := page(db, after, "", 1000)):
        for row in rows:
            update(db, row, floor=floor)
        after = rows[-1].id


def beyond_every_revision() -> int:
    """The time in microseconds, since no model makes more than one revision in each."""
    return int(time.time() * 1_000_000)


def _retired(db: Transaction, model_id: str) -> int:
    try:
        row = _TOMBSTONES.find(db, model_id)
    except DataLossError:
        return beyond_every_revision()
    return row[1] if row else 0
