"""Served revisions in the store: their components, their signs and how long they stay.

A revision is stored before any reply uses it. So every server gives the same numbers for it, its
scores can be inverted later, and the next revision can take its signs.
"""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from xxhash import xxh3_64

from streampca._core.arrays import Array
from streampca._core.definition import Definition, parse_definition
from streampca._core.errors import (
    FailedPreconditionError,
    NotFoundError,
    PermissionDeniedError,
    quote,
    quote_some,
)
from streampca._core.solver import signs
from streampca._core.solver.decomposition import Decomposition
from streampca_server.registry import update_log
from streampca_server.storage import models, records, served
from streampca_server.storage.checked_table import damaged
from streampca_server.storage.models import ModelRow
from streampca_server.storage.records import RecordKind
from streampca_server.storage.transaction import Transaction

# A revision that is not fitted, tagged, kept or the newest goes at whichever comes first: this
# long after a newer one was served, or once newer ones add up to this size.
RETENTION_SECONDS = 24 * 3600
RETENTION_BYTES = 64 << 20
# Counting each within these bounds keeps from 8 to 4,096 of them.
_SMALLEST_COUNTED, _LARGEST_COUNTED = RETENTION_BYTES // 4096, RETENTION_BYTES // 8
# Part of the store's format, so they are not taken from the class.
_STORED_NAMES = (
    *("n_samples", "total_weight", "rank", "total_variance", "noise_variance", "whiten"),
    *("standardize", "mean", "deviations", "components", "explained_variance", "precision"),
)


@dataclass(frozen=True)
class Snapshot:
    model_id: str
    revision: int
    definition: Definition
    decomposition: Decomposition
    # Components that were served earlier and are not kept now. They return with these signs.
    dormant: Array

    @property
    def nbytes(self) -> int:
        """In memory, where a Transform adds a second copy of the components."""
        return self.stored_bytes + self.decomposition.components.nbytes

    @property
    def stored_bytes(self) -> int:
        vectors = 3 * self.decomposition.mean.nbytes
        names = 64 * len(self.definition.columns.names)
        matrices = self.decomposition.components, self.decomposition.precision, self.dormant
        return sum(matrix.nbytes for matrix in matrices) + vectors + names

    @property
    def counted_bytes(self) -> int:
        return min(max(self.stored_bytes, _SMALLEST_COUNTED), _LARGEST_COUNTED)

    @cached_property
    def digest(self) -> int:
        """A revision's number is not enough: a client may meet another store at one address."""
        found = self.decomposition
        digest = xxh3_64(self.definition.to_json().encode(), seed=self.revision)
        for array in (found.mean, found.deviations, found.components, found.explained_variance):
            digest.update(np.ascontiguousarray(array).data)
        return digest.intdigest()


def first(model_id: str, revision: int, definition: Definition, found: Decomposition) -> Snapshot:
    return Snapshot(model_id, revision, definition, found, np.empty((0, len(found.mean))))


def following(previous: Snapshot, revision: int, found: Decomposition) -> Snapshot:
    """The next revision of a model, pointing the way that `previous` does."""
    served_before = previous.decomposition.components
    components = (
        found.components
        * signs.as_before(found.components, served_before, previous.dormant)[:, None]
    )
    return replace(
        previous,
        revision=revision,
        decomposition=replace(found, components=components),
        dormant=signs.left_behind(components, served_before, previous.dormant),
    )


def load(db: Transaction, model_id: str, revision: int) -> Snapshot:
    record = records.find(db, model_id, RecordKind.SNAPSHOT, revision)
    if record is None and served.has(db, model_id, revision):
        raise damaged(model_id, f"its snapshot at revision {revision} is missing")
    if record is None:
        raise not_kept(model_id, revision, models.get(db, model_id).revision)
    found = Decomposition(**{name: record[name] for name in _STORED_NAMES})
    definition = parse_definition(record["definition"])
    return Snapshot(model_id, revision, definition, found, record["dormant"])


def add(db: Transaction, row: ModelRow, snapshot: Snapshot, *, fitted: bool) -> None:
    revision = snapshot.revision
    record = {name: getattr(snapshot.decomposition, name) for name in _STORED_NAMES}
    record |= {"definition": row.definition, "dormant": snapshot.dormant}
    records.put(db, row.id, RecordKind.SNAPSHOT, revision, record)
    served.add(db, row.id, revision, fitted=fitted)

    total = row.served_bytes + snapshot.counted_bytes
    older, newest = sorted([revision, row.last_served])
    oldest = min(row.first_served or revision, revision)
    models.update(db, row, first_served=oldest, last_served=newest, served_bytes=total)
    _start_countdown(db, row.id, older, total)
    for spent in served.released_before_bytes(db, row.id, total - RETENTION_BYTES):
        _drop(db, row.id, spent)


def expire(db: Transaction, now: float) -> None:
    for model_id, revision in served.released_before_time(db, now - RETENTION_SECONDS):
        _drop(db, model_id, revision)


def delete(db: Transaction, model_id: str, revision: int) -> int:
    row = _row_that_keeps(db, model_id, revision)
    names = [name for name, at in served.tags_of(db, model_id).items() if at == revision]
    if names or revision == row.last_served:
        why = f"is tagged {quote_some(names)}" if names else "is the newest one served"
        raise FailedPreconditionError(
            f"revision {revision} of model {quote(model_id)} {why}", "REVISION_IN_USE"
        )
    records.delete(db, model_id, RecordKind.KEPT, revision)
    _drop(db, model_id, revision)
    update_log.drop_if_spare(db, model_id, revision, row.checkpoint)
    return revision


def is_lasting(db: Transaction, model_id: str, revision: int) -> bool:
    """Whether the revision stays until it is deleted."""
    return _is_kept(db, model_id, revision) or served.is_fitted(db, model_id, revision)


def keep(db: Transaction, snapshot: Snapshot, *, may_write: bool) -> None:
    """Stop a revision from expiring. A quota keeps readers from filling the disk."""
    model_id, revision = snapshot.model_id, snapshot.revision
    _row_that_keeps(db, model_id, revision)
    if is_lasting(db, model_id, revision):
        return
    most = RETENTION_BYTES // snapshot.counted_bytes
    if not may_write and len(kept_revisions(db, model_id)) >= most:
        raise PermissionDeniedError(
            f"model {quote(model_id)} keeps {most:,} revisions or more for Transform; keeping "
            "another needs a token with write scope",
            "READ_ONLY_TOKEN",
        )
    records.put(db, model_id, RecordKind.KEPT, revision, {})
    # A new entry has no countdown running.
    served.delete(db, model_id, revision)
    served.add(db, model_id, revision, fitted=False)


def kept_revisions(db: Transaction, model_id: str) -> list[int]:
    return sorted(records.revisions(db, model_id, RecordKind.KEPT))


def tag(
    db: Transaction, model_id: str, name: str, revision: int, state: update_log.ModelState | None
) -> int:
    """Name a served revision, and keep its moments if they are at hand."""
    row = _row_that_keeps(db, model_id, revision)
    before = served.remove_tag(db, model_id, name)
    served.add_tag(db, model_id, name, revision)
    if state is not None:
        update_log.keep(db, state)
    if before:
        _release(db, row, before)
    return revision


def untag(db: Transaction, model_id: str, name: str) -> int:
    row = models.get(db, model_id)
    if not (revision := served.remove_tag(db, model_id, name)):
        raise no_tag(model_id, name)
    _release(db, row, revision)
    return revision


def not_kept(model_id: str, revision: int, latest: int) -> NotFoundError:
    fate = "does not exist" if revision > latest else "was never served, or is no longer kept"
    return NotFoundError(
        f"revision {revision} of model {quote(model_id)} {fate}; the latest is {latest}",
        "REVISION_NOT_FOUND",
    )


def no_tag(model_id: str, name: str) -> NotFoundError:
    return NotFoundError(f"model {quote(model_id)} has no tag {quote(name)}", "TAG_NOT_FOUND")


def _row_that_keeps(db: Transaction, model_id: str, revision: int) -> ModelRow:
    row = models.get(db, model_id)
    if not served.has(db, model_id, revision):
        raise not_kept(model_id, revision, row.revision)
    return row


def _release(db: Transaction, row: ModelRow, revision: int) -> None:
    if revision != row.last_served:
        _start_countdown(db, row.id, revision, row.served_bytes)
    update_log.drop_if_spare(db, row.id, revision, row.checkpoint)


def _start_countdown(db: Transaction, model_id: str, revision: int, served_bytes: int) -> None:
    if not _is_kept(db, model_id, revision):
        served.release(db, model_id, revision, served_bytes, time.time())


def _is_kept(db: Transaction, model_id: str, revision: int) -> bool:
    return records.has(db, model_id, RecordKind.KEPT, revision)


def _drop(db: Transaction, model_id: str, revision: int) -> None:
    served.delete(db, model_id, revision)
    records.delete(db, model_id, RecordKind.SNAPSHOT, revision)
