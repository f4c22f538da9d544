"""Reads: from a model ID and a choice of revision to a snapshot or to moments.

Each read asks the store which revision is meant, so it is fresh whichever server made the last
write. A revision never changes and its number is never reused, so what is cached is never stale.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from cachetools import LRUCache

from streampca._core.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    quote,
)
from streampca._core.limits import check_integer, check_name
from streampca._core.solver.decomposition import Decomposition, decompose
from streampca_server.registry import snapshots, update_log
from streampca_server.registry.cache import Cache
from streampca_server.registry.single_flight import SingleFlight
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.solver_pool import SolverPool
from streampca_server.registry.update_log import ModelState
from streampca_server.storage import models, served
from streampca_server.storage.models import ModelRow
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction

LATEST = "latest"


@dataclass(slots=True)
class RevisionRef:
    """Which revision of which model. With neither a revision nor a tag, the latest."""

    model_id: str
    revision: int = 0
    tag: str = ""
    max_staleness: float = 0.0

    def __post_init__(self) -> None:
        check_name("model ID", self.model_id)
        if self.revision:
            check_integer("revision", self.revision)
        if self.tag:
            check_name("tag", self.tag)
        if self.revision and self.tag:
            raise InvalidArgumentError(
                f"got revision {self.revision} and tag {quote(self.tag)}; give one of them",
                "INVALID_CHOICE",
            )
        if not self.max_staleness >= 0:
            raise InvalidArgumentError(
                f"the staleness is {self.max_staleness} seconds; it must be 0 or more",
                "INVALID_CHOICE",
            )

    @property
    def means_latest(self) -> bool:
        return not self.revision and self.tag in ("", LATEST)


class Reader:
    def __init__(self, store: Store, cache: Cache, solver: SolverPool) -> None:
        self._store, self._cache, self.solver = store, cache, solver
        self._derivations = SingleFlight(self._derive_latest)
        # For stale reads: a served revision, and a time at which it was the latest.
        self._recent: LRUCache[str, tuple[int, float]] = LRUCache(65_536)

    async def snapshot(self, ref: RevisionRef) -> Snapshot:
        if not ref.max_staleness or not ref.means_latest:
            return await self._snapshot(ref)
        now = time.monotonic()
        revision, then = self._recent.get(ref.model_id, (0, 0.0))
        if revision and now - then <= ref.max_staleness:
            with suppress(NotFoundError):
                return await self._snapshot(RevisionRef(ref.model_id, revision))
        snapshot = await self._snapshot(ref)
        self._recent[ref.model_id] = snapshot.revision, now
        return snapshot

    async def kept_snapshot(self, ref: RevisionRef, *, may_write: bool) -> Snapshot:
        """As `snapshot`, and the revision then stays until it is deleted."""
        while True:
            snapshot = await self.snapshot(ref)
            is_lasting = partial(
                snapshots.is_lasting, model_id=ref.model_id, revision=snapshot.revision
            )
            try:
                if not await self._store.read(is_lasting):
                    keep = partial(snapshots.keep, snapshot=snapshot, may_write=may_write)
                    await self._store.write(ref.model_id, keep)
                return snapshot
            except NotFoundError:
                # It has just gone. Looking again finds a newer one, or raises.
                ref = replace(ref, max_staleness=0)

    async def snapshot_for_scores(self, ref: RevisionRef) -> Snapshot:
        """As `snapshot`, but never guessing which revision made the scores."""
        if ref.revision or ref.tag:
            return await self._snapshot(ref)
        row = await self._store.quick_read(lambda db: models.get(db, ref.model_id))
        if row.first_served != row.last_served:
            raise FailedPreconditionError(
                f"model {quote(row.id)} has served more than one revision, from {row.first_served} "
                f"to {row.last_served}; give the one that made the scores, or a tag like 'latest'",
                "REVISION_REQUIRED",
            )
        return await self._snapshot(RevisionRef(row.id, row.last_served))

    async def state(self, model_id: str) -> ModelState:
        def load_if_quick(db: Transaction) -> ModelState | None:
            row, known = models.get(db, model_id), self._cache.get(ModelState, model_id)
            is_quick = known and update_log.is_quick_to_update(known, row)
            return self.load_state(db, row) if is_quick else None

        return await self._store.quick_read(load_if_quick) or await self.state_at(
            RevisionRef(model_id)
        )

    def load_state(self, db: Transaction, row: ModelRow) -> ModelState:
        state = update_log.load(db, row, self._cache.get(ModelState, row.id))
        self._cache.put(row.id, state)
        return state

    async def state_at(self, ref: RevisionRef) -> ModelState:
        def load(db: Transaction) -> ModelState:
            row, named, _ = resolve(db, ref)
            if named == row.revision:
                return self.load_state(db, row)
            definition = snapshots.load(db, row.id, named).definition
            if (state := update_log.load_checkpoint(db, row.id, named, definition)) is None:
                raise FailedPreconditionError(
                    f"revision {named} of model {quote(row.id)} keeps only its components; moments "
                    "stay with fitted revisions, and with those tagged while they were the latest",
                    "MOMENTS_NOT_KEPT",
                )
            return state

        return await self._store.read(load)

    async def serve(self, state: ModelState) -> Snapshot | None:
        """The snapshot of this state, or None if the model has been replaced or deleted since."""
        if snapshot := self._cache.get(Snapshot, (state.model_id, state.revision)):
            return snapshot
        moments = state.moments
        found = await self.solver.run(
            moments.n_samples,
            moments.n_features,
            lambda: decompose(moments, state.definition.options),
        )
        snapshot, superseded = await self._store.write(
            state.model_id, lambda db: self._publish(db, state, found)
        )
        if snapshot is not None:
            self._cache.discard(Snapshot, (state.model_id, superseded))
            self._cache.put((state.model_id, state.revision), snapshot)
        return snapshot

    async def _snapshot(self, ref: RevisionRef) -> Snapshot:
        model_id = ref.model_id
        _, revision, is_served = await self._store.quick_read(lambda db: resolve(db, ref))
        if not is_served:
            latest = await self._derivations.join_until(model_id, lambda s: s.revision >= revision)
            if latest.revision == revision or not ref.revision:
                return latest
        snapshot = self._cache.get(Snapshot, (model_id, revision))
        if snapshot is None:
            snapshot = await self._store.read(lambda db: snapshots.load(db, model_id, revision))
            self._cache.put((model_id, revision), snapshot)
        return snapshot

    async def _derive_latest(self, model_id: str) -> Snapshot | None:
        return await self.serve(await self.state(model_id))

    def _publish(
        self, db: Transaction, state: ModelState, found: Decomposition
    ) -> tuple[Snapshot | None, int]:
        row = models.find(db, state.model_id)
        if row is None or row.origin > state.revision:
            return None, 0
        if served.has(db, row.id, state.revision):
            return snapshots.load(db, row.id, state.revision), 0
        if row.last_served:
            previous = self._cache.get(Snapshot, (row.id, row.last_served))
            previous = previous or snapshots.load(db, row.id, row.last_served)
            snapshot = snapshots.following(previous, state.revision, found)
        else:
            snapshot = snapshots.first(row.id, state.revision, state.definition, found)
        snapshots.add(db, row, snapshot, fitted=False)
        return snapshot, row.last_served


def resolve(db: Transaction, ref: RevisionRef) -> tuple[ModelRow, int, bool]:
    """The model, the revision meant, and whether it is served. Only the latest may not be."""
    row = models.get(db, ref.model_id)
    if ref.tag not in ("", LATEST):
        if not (revision := served.tagged(db, row.id, ref.tag)):
            raise snapshots.no_tag(row.id, ref.tag)
        return row, revision, True
    revision = ref.revision or row.revision
    is_served = revision == row.last_served or served.has(db, row.id, revision)
    if not is_served and revision != row.revision:
        raise snapshots.not_kept(row.id, revision, row.revision)
    return row, revision, is_served
