"""The `served` and `tags` tables: which revisions can be asked for, and by what names."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, exists, select

from streampca_server.storage.schema import models, served, tags
from streampca_server.storage.statements import key, keyed

_ONE = keyed(served, "model_id", "revision")
_TAG = keyed(tags, "model_id", "name")
_IS_TAGGED = exists().where(
    tags.c.model_id == served.c.model_id, tags.c.revision == served.c.revision
)
_INSERT = served.insert()
_RELEASE = served.update().where(_ONE, ~served.c.fitted, ~_IS_TAGGED)
_OVER_BUDGET = select(served.c.revision).where(
    keyed(served, "model_id"), served.c.released_bytes < bindparam("_bytes")
)
_DELETE = served.delete().where(_ONE)

# The lookups that begin a read. Each gives one row if the model exists.
_MODEL = keyed(models, "id")
HEAD = select(models.c.revision, models.c.first_served, models.c.last_served).where(_MODEL)
IS_KEPT = select(
    models.c.revision,
    exists().where(served.c.model_id == models.c.id, keyed(served, "revision")),
).where(_MODEL)
TAGGED = select(
    select(tags.c.revision)
    .where(tags.c.model_id == models.c.id, keyed(tags, "name"))
    .scalar_subquery()
).where(_MODEL)


def add(db: Connection, model_id: str, revision: int, *, fitted: bool) -> None:
    db.execute(_INSERT, {"model_id": model_id, "revision": revision, "fitted": fitted})


def has(db: Connection, model_id: str, revision: int) -> bool:
    row = db.execute(IS_KEPT, key(id=model_id, revision=revision)).first()
    return bool(row and row[1])


def release(db: Connection, model_id: str, revision: int, served_bytes: int, now: float) -> None:
    """Start the countdown on a revision, unless it is fitted or tagged."""
    values = {"released_bytes": served_bytes, "released_at": now}
    db.execute(_RELEASE, key(model_id=model_id, revision=revision) | values)


def released_before_bytes(db: Connection, model_id: str, served_bytes: int) -> Sequence[int]:
    return db.execute(_OVER_BUDGET, key(model_id=model_id, bytes=served_bytes)).scalars().all()


def released_before_time(db: Connection, time: float) -> list[tuple[str, int]]:
    query = select(served.c.model_id, served.c.revision).where(served.c.released_at < time)
    return [(row.model_id, row.revision) for row in db.execute(query)]


def delete(db: Connection, model_id: str, revision: int) -> None:
    db.execute(_DELETE, key(model_id=model_id, revision=revision))


def fitted_revisions(db: Connection, model_id: str) -> list[int]:
    query = select(served.c.revision).where(served.c.model_id == model_id, served.c.fitted)
    return list(db.execute(query.order_by(served.c.revision)).scalars())


def tags_of(db: Connection, model_ids: Sequence[str]) -> defaultdict[str, dict[str, int]]:
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for model_id, name, revision in db.execute(select(tags).where(tags.c.model_id.in_(model_ids))):
        found[model_id][name] = revision
    return found


def add_tag(db: Connection, model_id: str, name: str, revision: int) -> None:
    db.execute(tags.insert(), {"model_id": model_id, "name": name, "revision": revision})
    held = {"released_bytes": None, "released_at": None}
    db.execute(served.update().where(_ONE), key(model_id=model_id, revision=revision) | held)


def remove_tag(db: Connection, model_id: str, name: str) -> int | None:
    """The revision that the tag named, or None if there was no such tag."""
    statement = tags.delete().where(_TAG).returning(tags.c.revision)
    revision: int | None = db.execute(statement, key(model_id=model_id, name=name)).scalar()
    return revision
