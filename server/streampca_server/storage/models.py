"""The `models` table: one row that says where each model stands."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from streampca.errors import NotFoundError, quote
from streampca_server.storage.schema import models, records, retired, served, tags
from streampca_server.storage.statements import key, keyed

_GET = select(models).where(keyed(models, "id"))
_INSERT = models.insert()
_UPDATE = models.update().where(keyed(models, "id"))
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


def find(db: Connection, model_id: str) -> ModelRow | None:
    row = db.execute(_GET, key(id=model_id)).first()
    return None if row is None else ModelRow(*row)


def get(db: Connection, model_id: str) -> ModelRow:
    if (row := find(db, model_id)) is None:
        raise not_found(model_id)
    return row


def not_found(model_id: str) -> NotFoundError:
    return NotFoundError(f"there is no model {quote(model_id)}", "MODEL_NOT_FOUND")


def create(db: Connection, model_id: str, definition: str, now: float) -> ModelRow:
    """An empty model, standing at the last revision that its ID has had."""
    last = db.execute(_REVIVE, key(model_id=model_id)).scalar() or 0
    row = ModelRow(model_id, last, 0, last + 1, 0, 0, 0, 0, 0, now, now, definition)
    db.execute(_INSERT, row._asdict())
    return row


def update(db: Connection, model_id: str, **changes: object) -> None:
    db.execute(_UPDATE, key(id=model_id) | changes)


def page(db: Connection, after: str, prefix: str, size: int) -> list[ModelRow]:
    # Not LIKE, which SQLite matches without regard to case.
    has_prefix = func.substr(models.c.id, 1, len(prefix)) == prefix
    query = select(models).where(models.c.id > after, models.c.id >= prefix, has_prefix)
    return [ModelRow(*row) for row in db.execute(query.order_by(models.c.id).limit(size))]


def delete(db: Connection, row: ModelRow) -> None:
    for table in (records, served, tags):
        db.execute(table.delete().where(table.c.model_id == row.id))
    db.execute(models.delete().where(models.c.id == row.id))
    db.execute(retired.insert(), {"model_id": row.id, "revision": row.revision})
