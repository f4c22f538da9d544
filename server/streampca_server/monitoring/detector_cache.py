"""Detectors for Score, made from a revision's moments and cached, and drift between revisions."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from streampca._core.definition import Definition
from streampca._core.errors import FailedPreconditionError, InvalidArgumentError, quote
from streampca_server.monitoring.detector import Detector, check_can_score, detector_of
from streampca_server.monitoring.drift import DriftStatistics, drift_between
from streampca_server.registry.cache import Cache
from streampca_server.registry.reader import Reader, RevisionRef, resolve
from streampca_server.registry.single_flight import SingleFlight
from streampca_server.registry.solver_pool import DETECTOR_COST
from streampca_server.registry.update_log import ModelState
from streampca_server.storage import models
from streampca_server.storage.store import Store

T = TypeVar("T")
# What a model's cached detector is for, beside the number of a revision that is not the latest.
_LATEST, _LEARNING = 0, -1


@dataclass(frozen=True, slots=True)
class CachedDetector:
    revision: int
    definition: Definition
    detector: Detector
    # A time at which the revision was the latest, for reads that accept staleness.
    as_of: float

    @property
    def nbytes(self) -> int:
        return 2 * self.detector.basis.axes.nbytes + (32 << 10)


class DetectorCache:
    def __init__(self, store: Store, cache: Cache, reader: Reader) -> None:
        self._store, self._cache, self._reader = store, cache, reader
        self._builds = SingleFlight(self._build)

    async def get(self, ref: RevisionRef) -> CachedDetector:
        now = time.monotonic()
        row, revision, _ = await self._store.quick_read(lambda db: resolve(db, ref))
        key = row.id, _LATEST if ref.means_latest else revision
        known = self._cache.get(CachedDetector, key)
        if known and known.revision == revision:
            if ref.max_staleness:
                self._cache.put(key, replace(known, as_of=now))
            return known
        if known and known.revision >= row.origin and now - known.as_of <= ref.max_staleness:
            return known
        return await self._builds.join_until(key, lambda cached: cached.revision >= revision)

    async def get_for_learning(self, model_id: str) -> CachedDetector:
        """A detector that lacks only a small share of what the model has learned."""
        row = await self._store.quick_read(lambda db: models.find(db, model_id))
        if row is None:
            raise FailedPreconditionError("the model has no rows yet", "TOO_FEW_ROWS")

        def is_recent(cached: CachedDetector) -> bool:
            # A later revision may be that of a smaller model, which has replaced this one.
            return cached.revision >= row.revision or (
                cached.revision >= row.origin and row.n_samples < cached.detector.refresh_at
            )

        key = model_id, _LEARNING
        if (known := self._cache.get(CachedDetector, key)) and known.revision < row.origin:
            self._cache.discard(CachedDetector, key)
        return (
            known if known and is_recent(known) else await self._builds.join_until(key, is_recent)
        )

    async def drift(self, base: RevisionRef) -> tuple[ModelState, ModelState, DriftStatistics]:
        """The earlier state, the latest, and the drift between them."""
        if not (base.revision or base.tag):
            raise InvalidArgumentError(
                "drift is measured from an earlier revision; give its number or its tag",
                "INVALID_CHOICE",
            )
        then = await self._reader.state_at(base)
        now = await self._reader.state(base.model_id)
        old, new = then.definition, now.definition
        if (old.columns, old.n_features) != (new.columns, new.n_features):
            raise FailedPreconditionError(
                f"model {quote(base.model_id)} had other columns at revision {then.revision}",
                "COLUMN_MISMATCH",
            )
        found = await self._solve(
            now, partial(drift_between, then.moments, old.options, now.moments, new.options)
        )
        return then, now, found

    async def _build(self, key: tuple[str, int]) -> CachedDetector | None:
        model_id, purpose = key
        as_of = time.monotonic()
        state = await self._reader.state_at(RevisionRef(model_id, max(purpose, 0)))
        check_can_score(state.moments)
        earlier = self._cache.get(CachedDetector, key) if purpose == _LEARNING else None
        arguments = state.moments, state.definition.options, earlier.detector if earlier else None
        # The reply will name this revision, so it has to be served. That waits for the disk.
        served, detector = await asyncio.gather(
            self._reader.serve(state), self._solve(state, partial(detector_of, *arguments))
        )
        if served is None and purpose <= 0:
            return None
        cached = CachedDetector(state.revision, state.definition, detector, as_of)
        self._cache.put(key, cached)
        return cached

    async def _solve(self, state: ModelState, work: Callable[[], T]) -> T:
        width = state.moments.n_features
        return await self._reader.solver.run(width, width, work, DETECTOR_COST)
