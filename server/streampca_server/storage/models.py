"""The `models` table: one row that says where each model stands."""

from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from streampca._core.errors import NotFoundError, quote
from streampca_server.storage.schema import models, records, retired, series, served, tags
from streampca_server.storage.transaction import Transaction, key, keyed

# No model has this ID. It retires numbers for every model of a store that is a copy.
_ALL = ""
_FLOOR = select(func.coalesce(func.max(retired.c.revision), 0)).where(retired.c.model_id == _ALL)
_ROWS = select(models, _FLOOR.scalar_subquery())
_GET = _ROWS.where(keyed(models, "id"))
_INSERT = models.insert()
_UPDATE = models.update().where(keyed(models, "id"))
_PAGE = (
    _ROWS.where(models.c.id > bindparam("_after"), models.c.id >= bindparam("_prefix"))
    # Not LIKE, which SQLite matches without regard to case.
    .where(func.substr(models.c.id, 1, bindparam("_length")) == bindparam("_prefix"))
    .order_by(models.c.id)
    .limit(bindparam("_size"))
)
_DELETE = [
    *(t.delete().where(t.c.model_id == bindparam("_id")) for t in (records, series, served, tags)),
    models.delete().where(keyed(models, "id")),
]
_SERIES_NAMES = select(series.c.name).where(keyed(series, "model_id")).order_by(series.c.name)
_RETIRE = retired.insert()
_REVIVE = retired.delete().where(keyed(retired, "model_id")).returning(retired.c.revision)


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
    row = db.row(_GET, key(id=model_id))
    return None if row is None else ModelRow(*row)


def get(db: Transaction, model_id: str) -> ModelRow:
    if (row := find(db, model_id)) is None:
        raise not_found(model_id)
    return row


def not_found(model_id: str) -> NotFoundError:
    return NotFoundError(f"there is no model {quote(model_id)}", "MODEL_NOT_FOUND")


def create(db: Transaction, model_id: str, definition: str, now: float) -> ModelRow:
    """An empty model, standing at the last revision that its ID has had."""
    (last,) = db.row(_REVIVE, key(model_id=model_id)) or (0,)
    (floor,) = db.row(_FLOOR, {})
    last = max(last, floor)
    row = ModelRow(model_id, last, 0, last + 1, 0, 0, 0, 0, 0, now, now, definition)
    db.run(_INSERT, dict(zip(models.c.keys(), row, strict=False)))
    return row


def retire_up_to(db: Transaction, revision: int) -> None:
    """Make every model's next revision, and every new model's first, come after this number."""
    (earlier,) = db.row(_REVIVE, key(model_id=_ALL)) or (0,)
    db.run(_RETIRE, {"model_id": _ALL, "revision": max(revision, earlier)})


def update(db: Transaction, model_id: str, **changes: object) -> None:
    db.run(_UPDATE, key(id=model_id) | changes)


def page(db: Transaction, after: str, prefix: str, size: int) -> list[ModelRow]:
    values = key(after=after, prefix=prefix, length=len(prefix), size=size)
    return [ModelRow(*row) for row in db.rows(_PAGE, values)]


def series_names(db: Transaction, model_id: str) -> list[str]:
    return db.column(_SERIES_NAMES, key(model_id=model_id))


def delete(db: Transaction, row: ModelRow) -> None:
    for statement in _DELETE:
        db.run(statement, key(id=row.id))
    db.run(_RETIRE, {"model_id": row.id, "revision": row.revision})
