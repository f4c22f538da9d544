"""PartialFit: opening a way into a model, committing batches, and compacting the log they grow."""

from collections.abc import Sequence
from dataclasses import replace

import structlog

from streampca.columns import Columns
from streampca.errors import Error
from streampca_server import metrics
from streampca_server.registry import claims, log, updates
from streampca_server.registry.claims import Claim
from streampca_server.registry.definition import parse_definition
from streampca_server.registry.flights import Flights
from streampca_server.registry.intake import Intake, Sender, Standing
from streampca_server.registry.log import State
from streampca_server.registry.reader import Reader
from streampca_server.registry.updates import Acknowledgement, Destination, Update
from streampca_server.storage import models, senders
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction

logger = structlog.get_logger()


class Learner:
    def __init__(self, store: Store, reader: Reader) -> None:
        self._store, self._reader = store, reader
        self._compactions: Flights[str, None] = Flights(self._compact)

    async def open(self, sender: Sender) -> Intake:
        """Check what the sender says against the model, and find where the sender left off."""
        model_id = sender.model_id
        place = await self._store.glance(
            lambda db: senders.find(
                db, model_id, claims.PRODUCER, sender.producer_id, sender.series
            )
        )
        if place is None:
            return Intake(sender)
        standing = Standing(
            parse_definition(place.definition), place.last_sequence, place.series, None
        )
        definition = standing.definition
        sender.options.check_agrees_with(definition.options, model_id)
        if sender.names:
            Columns(len(sender.names), sender.names).order_for(definition.columns)
        if definition.options.missing == "impute":
            state = await self._reader.state(model_id)
            if state.definition != definition:
                raise updates.changed_meanwhile(model_id)
            standing = replace(standing, prior=state.moments)
        return Intake(sender, standing)

    async def earlier(self, model_id: str, claim: Claim | None) -> Acknowledgement | None:
        """The acknowledgement of this batch, if it has been counted."""
        receipt = await self._store.glance(lambda db: claims.find(db, model_id, claim))
        return receipt and Acknowledgement(receipt.revision, receipt.n_samples, True)

    async def append(self, to: Destination, batches: Sequence[Update]) -> list[Acknowledgement]:
        done, log_used = await self._store.write(
            to.model_id, lambda db: updates.append(db, to, batches)
        )
        metrics.ROWS_LEARNED.inc(
            sum(b.data.n_samples for b, d in zip(batches, done, strict=True) if not d.duplicate)
        )
        if log_used > 2:
            # Writers that outrun compaction wait for it, which bounds the log.
            await self._compactions.join(to.model_id)
        elif log_used > 1:
            self._compactions.start(to.model_id)
        return done

    async def _compact(self, model_id: str) -> None:
        def fold(db: Transaction) -> tuple[State, int] | None:
            row = models.find(db, model_id)
            return row and (self._reader.load_state(db, row), row.log_cost)

        try:
            if folded := await self._store.read(fold):
                await self._store.write(model_id, lambda db: log.checkpoint(db, *folded))
        except Error as error:
            # The writes themselves are safe in the log, and the next one tries again.
            logger.warning("could not compact a log", model_id=model_id, cause=str(error))
