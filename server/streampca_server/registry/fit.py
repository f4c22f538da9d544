"""Writes that make a whole model at once: Fit, merge and import."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from streampca._core.definition import Definition, parse_definition
from streampca._core.errors import (
    AbortedError,
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    quote,
)
from streampca._core.limits import check_name
from streampca._core.options import SPECS, Options
from streampca._core.preprocessing import SeriesState
from streampca._core.solver.decomposition import Decomposition, decompose
from streampca._core.state import Accumulator, Data, Moments
from streampca_server.registry import idempotency, snapshots, update_log
from streampca_server.registry.cache import Cache
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.reader import Reader, RevisionRef
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.updates import Update
from streampca_server.storage import models, series
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction

_MAX_SOURCES = 1000


@dataclass(frozen=True, slots=True)
class FitTarget:
    """Where a new model goes."""

    model_id: str
    replace: bool
    key: IdempotencyKey | None

    def __post_init__(self) -> None:
        check_name("model ID", self.model_id)


class Fitter:
    def __init__(self, store: Store, cache: Cache, reader: Reader) -> None:
        self._store, self._cache, self._reader = store, cache, reader

    async def earlier(self, target: FitTarget) -> Snapshot | None:
        """Before the work of a Fit: its result if it is a repeat, or its refusal."""
        revision = await self._store.read_receipt(lambda db: _admit(db, target))
        return (
            await self._reader.snapshot(RevisionRef(target.model_id, revision))
            if revision
            else None
        )

    async def solve(self, definition: Definition, data: Data) -> tuple[Moments, Decomposition]:
        return await self._reader.solver.run(
            data.n_samples, definition.n_features, lambda: solve(definition, data)
        )

    async def fit(
        self, target: FitTarget, definition: Definition, update: Update, expected_revision: int = 0
    ) -> Snapshot:
        moments, found = await self.solve(definition, update.data)
        draft = snapshots.first("", 0, definition, found)
        positions = [update.series] if update.series else []
        return await self.install(target, draft, moments, positions, expected_revision)

    async def install(
        self,
        target: FitTarget,
        draft: Snapshot,
        moments: Moments,
        positions: Sequence[SeriesState],
        expected_revision: int = 0,
    ) -> Snapshot:
        """Store a solved model, whose `draft` lacks only its ID and its revision."""
        model_id = target.model_id

        def commit(db: Transaction) -> Snapshot:
            if revision := _admit(db, target):
                return snapshots.load(db, model_id, revision)
            if expected_revision and models.get(db, model_id).revision != expected_revision:
                raise AbortedError(
                    f"model {quote(model_id)} was written to during the merge, and replacing it "
                    "would lose those rows; try again, or merge into another ID",
                    "CONCURRENT_WRITE",
                )
            row = update_log.restart(db, model_id, draft.definition, moments)
            snapshot = replace(draft, model_id=model_id, revision=row.revision)
            snapshots.add(db, row, snapshot, fitted=True)
            idempotency.record(db, model_id, target.key, row.revision)
            for position in positions:
                expires_at = time.time() + idempotency.PRODUCER_RETENTION_SECONDS
                series.put(db, model_id, position, expires_at)
            return snapshot

        snapshot = await self._store.write(model_id, commit)
        self._cache.put((model_id, snapshot.revision), snapshot)
        return snapshot

    async def merge(
        self, target: FitTarget, source_ids: Sequence[str], options: Options
    ) -> Snapshot:
        distinct = len(set(source_ids))
        if not 1 <= len(source_ids) <= _MAX_SOURCES or distinct != len(source_ids):
            raise InvalidArgumentError(
                f"got {len(source_ids):,} sources, {distinct:,} of them distinct; a merge takes "
                f"from 1 to {_MAX_SOURCES:,} distinct ones",
                "INVALID_SOURCES",
            )
        for source_id in source_ids:
            check_name("source ID", source_id)
        if earlier := await self.earlier(target):
            return earlier

        def gather(db: Transaction) -> tuple[Definition, Update, int]:
            rows = [models.get(db, source_id) for source_id in source_ids]
            sources = {row.id: parse_definition(row.definition) for row in rows}
            definition = _common(sources, options)
            # No source comes before another, so none fades.
            total = Accumulator(definition.n_features)
            for row in rows:
                order = sources[row.id].lagged_order_for(definition)
                total.add(self._reader.load_state(db, row).moments.reordered(order))
            own = next((row.revision for row in rows if row.id == target.model_id), 0)
            return definition, Update(total.take(), None, None), own

        return await self.fit(target, *await self._store.read(gather))


def solve(definition: Definition, data: Data) -> tuple[Moments, Decomposition]:
    moments = definition.accumulator([data]).take()
    try:
        return moments, decompose(moments, definition.options)
    except FailedPreconditionError as error:
        # Waiting would not help here, as it does a model that is still being fed.
        raise InvalidArgumentError(str(error), error.reason) from None


def _admit(db: Transaction, target: FitTarget) -> int:
    """The revision that this Fit has already made, or 0 if it may go ahead."""
    if receipt := idempotency.find(db, target.model_id, target.key):
        return receipt.revision
    if not target.replace and models.find(db, target.model_id):
        raise AlreadyExistsError(
            f"model {quote(target.model_id)} exists; set replace to fit it anew", "MODEL_EXISTS"
        )
    return 0


def _common(sources: dict[str, Definition], options: Options) -> Definition:
    """The definition of a merged model: the options asked for, and otherwise the sources'."""
    each = [options.over(source.options) for source in sources.values()]
    for name in SPECS:
        if len(values := sorted({repr(getattr(o, name)) for o in each})) > 1:
            advice = "they cannot be merged" if name == "lags" else "say which to use"
            raise FailedPreconditionError(
                f"the sources differ in {name} ({', '.join(values[:5])}); {advice}",
                "OPTIONS_CONFLICT",
            )
    for source_id, source in sources.items():
        Options(lags=options.lags).check_agrees_with(source.options, source_id)
    # The first with names, or else the first.
    columns = min((source.columns for source in sources.values()), key=lambda c: not c.names)
    return Definition.new(each[0], columns)
