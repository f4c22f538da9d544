"""The `served` and `tags` tables: which revisions can be asked for, and by what names."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import bindparam, select

from streampca_server.storage.checked_table import checked
from streampca_server.storage.schema import manifest, served, tags
from streampca_server.storage.transaction import Transaction, between, key, keyed

_SERVED, _TAGS = checked(served), checked(tags)
_OF_MODEL = _SERVED.select.where(keyed(served, "model_id"))
_OVER_BUDGET = _OF_MODEL.where(served.c.released_bytes < bindparam("_bytes"))
_OVER_TIME = _SERVED.select.where(served.c.released_at < bindparam("_time"))

_TAGS_BETWEEN = _TAGS.select.where(between(tags.c.model_id))
_LISTED_BETWEEN = select(manifest.c.model_id, manifest.c.entry).where(
    manifest.c.table_name == tags.name, between(manifest.c.model_id)
)


class _Served(NamedTuple):
    model_id: str
    revision: int
    fitted: int
    released_bytes: int | None = None
    released_at: float | None = None


def add(db: Transaction, model_id: str, revision: int, *, fitted: bool) -> None:
    _SERVED.insert(db, _Served(model_id, revision, fitted))


def has(db: Transaction, model_id: str, revision: int) -> bool:
    return _find(db, model_id, revision) is not None


def is_fitted(db: Transaction, model_id: str, revision: int) -> bool:
    row = _find(db, model_id, revision)
    return row is not None and bool(row.fitted)


def is_fitted_or_tagged(db: Transaction, model_id: str, revision: int) -> bool:
    row = _find(db, model_id, revision)
    return row is not None and _must_stay(db, row)


def release(db: Transaction, model_id: str, revision: int, served_bytes: int, now: float) -> None:
    """Start the countdown on a revision, unless it is fitted or tagged."""
    if (row := _find(db, model_id, revision)) and not _must_stay(db, row):
        _SERVED.put(db, row._replace(released_bytes=served_bytes, released_at=now))


def released_before_bytes(db: Transaction, model_id: str, served_bytes: int) -> list[int]:
    rows = _SERVED.sound_rows(db, _OVER_BUDGET, model_id=model_id, bytes=served_bytes)
    return [row[1] for row in rows]


def released_before_time(db: Transaction, time: float) -> list[tuple[str, int]]:
    return [row[:2] for row in _SERVED.sound_rows(db, _OVER_TIME, time=time)]


def delete(db: Transaction, model_id: str, revision: int) -> None:
    _SERVED.delete(db, model_id, revision)


def fitted_revisions(db: Transaction, model_id: str) -> list[int]:
    return [
        row.revision for row in map(_Served._make, _SERVED.of_model(db, model_id)) if row.fitted
    ]


def tagged(db: Transaction, model_id: str, name: str) -> int:
    """The revision that a tag names, or 0 if there is no such tag."""
    row = _TAGS.find(db, model_id, name)
    return row[2] if row else 0


def tags_between(
    db: Transaction, first: str, last: str
) -> tuple[defaultdict[str, dict[str, int]], set[str]]:
    """The tags of each model from one ID to another, and the IDs of those with a damaged tag."""
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    lost = set(db.rows(_LISTED_BETWEEN, key(first=first, last=last)))
    for row in _TAGS.sound_rows(db, _TAGS_BETWEEN, first=first, last=last):
        model_id, name, revision = row
        found[model_id][name] = revision
        lost.discard((model_id, _TAGS.entry_of(row)))
    return found, {model_id for model_id, _ in lost}


def tags_of(db: Transaction, model_id: str) -> dict[str, int]:
    return {name: revision for _, name, revision in _TAGS.of_model(db, model_id)}


def add_tag(db: Transaction, model_id: str, name: str, revision: int) -> None:
    _TAGS.insert(db, (model_id, name, revision))
    if row := _find(db, model_id, revision):
        _SERVED.put(db, row._replace(released_bytes=None, released_at=None))


def remove_tag(db: Transaction, model_id: str, name: str) -> int:
    """The revision that the tag named, or 0 if there was no such tag."""
    if revision := tagged(db, model_id, name):
        _TAGS.delete(db, model_id, name)
    return revision


def _find(db: Transaction, model_id: str, revision: int) -> _Served | None:
    row = _SERVED.find(db, model_id, revision) if revision else None
    return None if row is None else _Served._make(row)


def _must_stay(db: Transaction, row: _Served) -> bool:
    return bool(row.fitted) or row.revision in tags_of(db, row.model_id).values()
