"""Writes that make a whole model at once: Fit, merge and import."""

import time
from collections.abc import Callable, Sequence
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
from streampca._core.state import Accumulator, Data, Moments, merge
from streampca_server.registry import idempotency, snapshots, update_log
from streampca_server.registry.cache import Cache
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.reader import Reader, RevisionRef
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.update_log import ModelState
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

    async def fit(self, target: FitTarget, definition: Definition, update: Update) -> Snapshot:
        moments, found = await self.solve(definition, update.data)
        draft = snapshots.first("", 0, definition, found)
        positions = [update.series] if update.series else []

        def write(db: Transaction) -> Snapshot:
            if models.find(db, target.model_id) is None:
                idempotency.forget_batches(db, target.model_id)
            return _replace(db, target.model_id, draft, moments, positions)

        return await self._write_once(target, write)

    async def install(
        self, target: FitTarget, draft: Snapshot, moments: Moments, positions: Sequence[SeriesState]
    ) -> Snapshot:
        """Store a solved model, whose `draft` lacks only its ID and its revision."""
        return await self._write_once(
            target, lambda db: _replace(db, target.model_id, draft, moments, positions)
        )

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

        def gather(db: Transaction) -> tuple[Definition, Moments, _SelfMerge | None]:
            rows = [models.get(db, source_id) for source_id in source_ids]
            sources = {row.id: parse_definition(row.definition) for row in rows}
            definition, own = _common(sources, options), None
            # No source comes before another, so none fades.
            total = Accumulator(definition.n_features)
            for row in rows:
                order = sources[row.id].lagged_order_for(definition)
                state = self._reader.load_state(db, row)
                if row.id == target.model_id:
                    own = state
                else:
                    total.add(state.moments.reordered(order))
            if own is None:
                return definition, total.take(), None
            merging = _SelfMerge(definition, own, total.take())
            return definition, merging.joined_with(own), merging

        definition, total, merging = await self._store.read(gather)
        moments, found = await self.solve(definition, total)
        draft = snapshots.first("", 0, definition, found)
        if merging is None:
            return await self.install(target, draft, moments, [])
        return await self._write_once(target, lambda db: merging.write(db, draft, moments))

    async def _write_once(
        self, target: FitTarget, write: Callable[[Transaction], Snapshot]
    ) -> Snapshot:
        def commit(db: Transaction) -> Snapshot:
            if revision := _admit(db, target):
                return snapshots.load(db, target.model_id, revision)
            snapshot = write(db)
            idempotency.record(db, target.model_id, target.key, snapshot.revision)
            return snapshot

        snapshot = await self._store.write(target.model_id, commit)
        self._cache.put((target.model_id, snapshot.revision), snapshot)
        return snapshot


@dataclass(frozen=True, slots=True)
class _SelfMerge:
    """A merge into one of its sources, which other callers may go on writing to."""

    definition: Definition
    # That source as the merge read it, and the sum of the others.
    own: ModelState
    others: Moments

    def joined_with(self, own: ModelState) -> Moments:
        order = own.definition.lagged_order_for(self.definition)
        return merge([own.moments.reordered(order), self.others])

    def write(self, db: Transaction, draft: Snapshot, moments: Moments) -> Snapshot:
        """Rows written since the source was read go into one more revision, after the merge's."""
        row = models.get(db, self.own.model_id)
        if row.origin > self.own.revision:
            raise AbortedError(
                f"model {quote(row.id)} was replaced during the merge; try again",
                "CONCURRENT_WRITE",
            )
        latest = update_log.load(db, row, self.own)
        # The last rows of a series are stored in the model's order of columns.
        if latest.definition.lagged_order_for(self.definition) is not None:
            series.delete_all(db, row.id)
        snapshot = _restart(db, row.id, draft, moments)
        if latest.revision > self.own.revision:
            update_log.restart(db, row.id, self.definition, self.joined_with(latest))
        idempotency.carry_over(db, row, models.get(db, row.id).origin)
        return snapshot


def _replace(
    db: Transaction,
    model_id: str,
    draft: Snapshot,
    moments: Moments,
    positions: Sequence[SeriesState],
) -> Snapshot:
    series.delete_all(db, model_id)
    for position in positions:
        series.put(db, model_id, position, time.time() + idempotency.PRODUCER_RETENTION_SECONDS)
    return _restart(db, model_id, draft, moments)


def _restart(db: Transaction, model_id: str, draft: Snapshot, moments: Moments) -> Snapshot:
    row = update_log.restart(db, model_id, draft.definition, moments)
    snapshot = replace(draft, model_id=model_id, revision=row.revision)
    snapshots.add(db, row, snapshot, fitted=True)
    return snapshot


def solve(definition: Definition, data: Data) -> tuple[Moments, Decomposition]:
    moments = definition.accumulator([data]).take()
    try:
        return moments, decompose(moments, definition.options)
    except FailedPreconditionError as error:
        # Waiting would not help here, as it does a model that is still being fed.
        raise InvalidArgumentError(str(error), error.reason) from None


def _admit(db: Transaction, target: FitTarget) -> int:
    """The revision that this Fit has already made, or 0 if it may go ahead."""
    if receipt := idempotency.find_rows(db, target.model_id, target.key):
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
