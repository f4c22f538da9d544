"""PartialFit: checking a call against its model, committing its batches, and compacting the log."""

from collections.abc import Sequence

import structlog

from streampca._core.columns import Columns
from streampca._core.definition import parse_definition
from streampca._core.errors import Error
from streampca_server import metrics
from streampca_server.registry import idempotency, update_log, updates
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.reader import Reader
from streampca_server.registry.single_flight import SingleFlight
from streampca_server.registry.update_builder import UpdateBuilder
from streampca_server.registry.update_log import ModelState
from streampca_server.registry.updates import Update, WriteHeader, WriteResult
from streampca_server.storage import models, producers, receipts
from streampca_server.storage.store import Store
from streampca_server.storage.transaction import Transaction

logger = structlog.get_logger()


class PartialFitter:
    def __init__(self, store: Store, reader: Reader) -> None:
        self._store, self._reader = store, reader
        self._compactions: SingleFlight[str, None] = SingleFlight(self._compact)

    async def open(self, header: WriteHeader) -> UpdateBuilder:
        """Check the header against the model, and find where its producer left off."""
        model_id = header.model_id
        producer = await self._store.quick_read(
            lambda db: producers.find(
                db, model_id, idempotency.PRODUCER, header.producer_id, header.series
            )
        )
        if producer is None:
            return UpdateBuilder(header)
        definition = parse_definition(producer.definition)
        header.options.check_agrees_with(definition.options, model_id)
        if header.names:
            Columns(len(header.names), header.names).order_for(definition.columns)
        if definition.options.missing != "impute":
            return UpdateBuilder(header, producer)
        state = await self._reader.state(model_id)
        if state.definition != definition:
            raise updates.changed_meanwhile(model_id)
        return UpdateBuilder(header, producer, state)

    async def last_sequence(self, header: WriteHeader) -> int:
        """What a producer may be told, since it will never send those batches again."""
        receipt = await self._store.read_receipt(
            lambda db: receipts.find(db, header.model_id, idempotency.PRODUCER, header.producer_id)
        )
        return receipt.sequence if receipt else 0

    async def create(self, header: WriteHeader, n_columns: int) -> None:
        """Make a model without rows, unless there is one."""
        builder = UpdateBuilder(header)
        builder.summarizer(n_columns)
        no_rows, _ = builder.take(None)

        def write(db: Transaction) -> None:
            if models.find(db, header.model_id) is None:
                updates.append(db, header, builder.definition, [no_rows])

        if not await self._store.quick_read(lambda db: models.find(db, header.model_id)):
            await self._store.write(header.model_id, write)

    async def earlier(self, model_id: str, key: IdempotencyKey | None) -> WriteResult | None:
        """The acknowledgement of this batch, if it has been counted."""
        receipt = await self._store.read_receipt(
            lambda db: idempotency.find_rows(db, model_id, key)
        )
        return receipt and WriteResult(receipt.revision, receipt.n_samples, True)

    async def append(self, builder: UpdateBuilder, batches: Sequence[Update]) -> list[WriteResult]:
        model_id = builder.header.model_id
        base, builder.base_revision = builder.base_revision, None
        done, log_used, builder.base_revision = await self._store.write(
            model_id,
            lambda db: updates.append(db, builder.header, builder.definition, batches, base),
        )
        metrics.ROWS_LEARNED.inc(
            sum(b.data.n_samples for b, d in zip(batches, done, strict=True) if not d.duplicate)
        )
        if log_used > 2:
            # Writers that outrun compaction wait for it, which bounds the log.
            await self._compactions.join(model_id)
        elif log_used > 1:
            self._compactions.start(model_id)
        return done

    async def _compact(self, model_id: str) -> None:
        def fold(db: Transaction) -> tuple[ModelState, int] | None:
            row = models.find(db, model_id)
            return row and (self._reader.load_state(db, row), row.log_cost)

        try:
            if folded := await self._store.read(fold):
                await self._store.write(model_id, lambda db: update_log.checkpoint(db, *folded))
        except Error as error:
            # The writes themselves are safe in the log, and the next one tries again.
            logger.warning("could not compact a log", model_id=model_id, cause=str(error))
