"""Writes that change what a model has learned: Fit, PartialFit and merge."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import structlog

from streampca.errors import (
    AbortedError,
    AlreadyExistsError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    quote,
)
from streampca.limits import check_name
from streampca.moments import Accumulator, Moments
from streampca.options import Options
from streampca_server.numerics.decomposition import decompose
from streampca_server.registry import claims, log, snapshots
from streampca_server.registry.cache import Cache
from streampca_server.registry.claims import Claim
from streampca_server.registry.definition import Definition, parse_definition
from streampca_server.registry.flights import Flights
from streampca_server.registry.log import Acknowledgement, State, Update
from streampca_server.registry.reader import Choice, Reader
from streampca_server.registry.snapshots import Snapshot
from streampca_server.storage import models
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction

_MAX_SOURCES = 1000

logger = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Target:
    """Where a new model goes."""

    model_id: str
    replace: bool
    claim: Claim | None

    def __post_init__(self) -> None:
        check_name("model ID", self.model_id)


class Learner:
    def __init__(self, store: Store, cache: Cache, reader: Reader) -> None:
        self._store, self._cache, self._reader = store, cache, reader
        self._compactions = Flights(self._compact)

    async def earlier_fit(self, target: Target) -> Snapshot | None:
        """Before the work of a Fit: its result if it is a repeat, or its refusal."""
        revision = await self._store.glance(lambda db: _admit(db, target))
        return await self._reader.snapshot(Choice(target.model_id, revision)) if revision else None

    async def fit(
        self, target: Target, asked: Definition, moments: Moments, expected_revision: int = 0
    ) -> Snapshot:
        definition, model_id = asked.completed(), target.model_id
        try:
            found = await asyncio.to_thread(decompose, moments, definition.options)
        except FailedPreconditionError as error:
            # Waiting would not help here, as it does a model that is still being fed.
            raise InvalidArgumentError(str(error), error.reason) from None

        def commit(db: Transaction) -> Snapshot:
            if revision := _admit(db, target):
                return snapshots.load(db, model_id, revision)
            if expected_revision and models.get(db, model_id).revision != expected_revision:
                raise AbortedError(
                    f"model {quote(model_id)} was written to during the merge, and replacing it "
                    "would lose those rows; try again, or merge into another ID",
                    "CONCURRENT_WRITE",
                )
            row = log.restart(db, model_id, definition, moments)
            snapshot = snapshots.first(model_id, row.revision, definition, found)
            snapshots.add(db, row, snapshot, fitted=True)
            claims.record(db, model_id, target.claim, row.revision)
            return snapshot

        snapshot = await self._store.write(commit)
        self._cache.put((model_id, snapshot.revision), snapshot)
        return snapshot

    async def partial_fit(
        self, model_id: str, asked: Definition, updates: Sequence[Update]
    ) -> list[Acknowledgement]:
        acknowledgements, log_used = await self._store.write(
            lambda db: log.append(db, model_id, asked, updates)
        )
        if log_used > 2:
            # Writers that outrun compaction wait for it, which bounds the log.
            await self._compactions.join(model_id)
        elif log_used > 1:
            self._compactions.start(model_id)
        return acknowledgements

    async def merge(self, target: Target, source_ids: Sequence[str], options: Options) -> Snapshot:
        distinct = len(set(source_ids))
        if not 1 <= len(source_ids) <= _MAX_SOURCES or distinct != len(source_ids):
            raise InvalidArgumentError(
                f"got {len(source_ids):,} sources, {distinct:,} of them distinct; a merge takes "
                f"from 1 to {_MAX_SOURCES:,} distinct ones",
                "INVALID_SOURCES",
            )
        for source_id in source_ids:
            check_name("source ID", source_id)
        if earlier := await self.earlier_fit(target):
            return earlier

        def gather(db: Transaction) -> tuple[Definition, Moments, int]:
            rows = [models.get(db, source_id) for source_id in source_ids]
            definition = _common([parse_definition(row.definition) for row in rows], options)
            total = Accumulator(definition.columns.count)
            for row in rows:
                state = self._reader.load_state(db, row)
                order = state.definition.columns.order_for(definition.columns)
                total.add(state.moments.reordered(order))
            own = next((row.revision for row in rows if row.id == target.model_id), 0)
            return definition, total.take(), own

        return await self.fit(target, *await self._store.read(gather))

    async def _compact(self, model_id: str) -> None:
        def fold(db: Transaction) -> tuple[State, int] | None:
            row = models.find(db, model_id)
            return row and (self._reader.load_state(db, row), row.log_cost)

        try:
            if folded := await self._store.read(fold):
                await self._store.write(lambda db: log.checkpoint(db, *folded))
        except Error as error:
            # The writes themselves are safe in the log, and the next one tries again.
            logger.warning("could not compact a log", model_id=model_id, cause=str(error))


def _admit(db: Transaction, target: Target) -> int:
    """The revision that this Fit has already made, or 0 if it may go ahead."""
    if receipt := claims.find(db, target.model_id, target.claim):
        return receipt.revision
    if not target.replace and models.find(db, target.model_id):
        raise AlreadyExistsError(
            f"model {quote(target.model_id)} exists; set replace to fit it anew", "MODEL_EXISTS"
        )
    return 0


def _common(sources: Sequence[Definition], options: Options) -> Definition:
    """The definition of a merged model: the options asked for, and otherwise the sources'."""
    each = [options.over(source.options) for source in sources]
    for field in fields(Options):
        if len(values := sorted({repr(getattr(o, field.name)) for o in each})) > 1:
            raise FailedPreconditionError(
                f"the sources differ in {field.name} ({', '.join(values[:5])}); say which to use",
                "OPTIONS_CONFLICT",
            )
    named = next((source for source in sources if source.columns.names), sources[0])
    return replace(named, options=each[0])
