"""The `served` and `tags` tables: which revisions can be asked for, and by what names."""

from collections import defaultdict

from sqlalchemy import bindparam, exists, select

from streampca_server.storage.schema import served, tags
from streampca_server.storage.transaction import Transaction, key, keyed

_ONE = keyed(served, "model_id", "revision")
_OF_MODEL = select(served.c.revision).where(keyed(served, "model_id"))
_IS_TAGGED = exists().where(
    tags.c.model_id == served.c.model_id, tags.c.revision == served.c.revision
)
_INSERT = served.insert()
_HAS = select(served.c.revision).where(_ONE)
_HOLD = served.update().where(_ONE)
_RELEASE = _HOLD.where(~served.c.fitted, ~_IS_TAGGED)
_OVER_BUDGET = _OF_MODEL.where(served.c.released_bytes < bindparam("_bytes"))
_OVER_TIME = select(served.c.model_id, served.c.revision).where(
    served.c.released_at < bindparam("_time")
)
_FITTED = _OF_MODEL.where(served.c.fitted).order_by(served.c.revision)
_DELETE = served.delete().where(_ONE)

_TAG = keyed(tags, "model_id", "name")
_TAGGED = select(tags.c.revision).where(_TAG)
_TAGS = select(tags).where(
    tags.c.model_id >= bindparam("_first"), tags.c.model_id <= bindparam("_last")
)
_ADD_TAG = tags.insert()
_REMOVE_TAG = tags.delete().where(_TAG)


def add(db: Transaction, model_id: str, revision: int, *, fitted: bool) -> None:
    db.run(_INSERT, {"model_id": model_id, "revision": revision, "fitted": fitted})


def has(db: Transaction, model_id: str, revision: int) -> bool:
    return db.row(_HAS, key(model_id=model_id, revision=revision)) is not None


def release(db: Transaction, model_id: str, revision: int, served_bytes: int, now: float) -> None:
    """Start the countdown on a revision, unless it is fitted or tagged."""
    values = {"released_bytes": served_bytes, "released_at": now}
    db.run(_RELEASE, key(model_id=model_id, revision=revision) | values)


def released_before_bytes(db: Transaction, model_id: str, served_bytes: int) -> list[int]:
    return db.column(_OVER_BUDGET, key(model_id=model_id, bytes=served_bytes))


def released_before_time(db: Transaction, time: float) -> list[tuple[str, int]]:
    return db.rows(_OVER_TIME, key(time=time))


def delete(db: Transaction, model_id: str, revision: int) -> None:
    db.run(_DELETE, key(model_id=model_id, revision=revision))


def fitted_revisions(db: Transaction, model_id: str) -> list[int]:
    return db.column(_FITTED, key(model_id=model_id))


def tagged(db: Transaction, model_id: str, name: str) -> int:
    """The revision that a tag names, or 0 if there is no such tag."""
    return sum(db.column(_TAGGED, key(model_id=model_id, name=name)))


def tags_between(db: Transaction, first: str, last: str) -> defaultdict[str, dict[str, int]]:
    """The tags of each model from one ID to another."""
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for model_id, name, revision in db.rows(_TAGS, key(first=first, last=last)):
        found[model_id][name] = revision
    return found


def tags_of(db: Transaction, model_id: str) -> dict[str, int]:
    return tags_between(db, model_id, model_id)[model_id]


def add_tag(db: Transaction, model_id: str, name: str, revision: int) -> None:
    db.run(_ADD_TAG, {"model_id": model_id, "name": name, "revision": revision})
    held = {"released_bytes": None, "released_at": None}
    db.run(_HOLD, key(model_id=model_id, revision=revision) | held)


def remove_tag(db: Transaction, model_id: str, name: str) -> int:
    """The revision that the tag named, or 0 if there was no such tag."""
    revision = tagged(db, model_id, name)
    db.run(_REMOVE_TAG, key(model_id=model_id, name=name))
    return revision
