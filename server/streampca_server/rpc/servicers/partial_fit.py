"""PartialFit and PartialFitStream."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from streampca._core.errors import Error, FailedPreconditionError, InvalidArgumentError
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._wire.options import write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.partial_fit import PartialFitter
from streampca_server.registry.update_builder import UpdateBuilder
from streampca_server.registry.updates import Update, WriteResult
from streampca_server.rpc.admission import hold
from streampca_server.rpc.assembler import BatchAssembler
from streampca_server.rpc.prefetch import prefetch
from streampca_server.rpc.replies import encode_info
from streampca_server.rpc.request_stream import RequestStream, shutting_down
from streampca_server.rpc.requests import read_header, read_key

_REFUSALS_OF_ONE_BATCH = "STATE_LIMIT", "SEQUENCE_OVERLAP", "MODEL_REPLACED"


@dataclass(frozen=True, slots=True)
class _ReceivedBatch:
    sequence: int
    update: Update
    gaps: Gaps


@dataclass(frozen=True, slots=True)
class PartialFitServicer:
    partial_fitter: PartialFitter
    catalogue: Catalogue

    async def partial_fit(self, request: pb.PartialFitRequest) -> pb.PartialFitResponse:
        header = read_header(request.model_id, request.feature_names, request)
        key = read_key(header, request)
        try:
            builder = await self.partial_fitter.open(header)
            assembler = BatchAssembler(builder)
            await assembler.add(request)
            update, gaps = await assembler.finish(key)
        except (InvalidArgumentError, FailedPreconditionError):
            # A batch that was counted need not suit the model that has replaced that one.
            if (done := await self.partial_fitter.earlier(header.model_id, key)) is None:
                raise
            gaps = NO_GAPS
        else:
            (done,) = await self.partial_fitter.append(builder, [update])
        reply = pb.PartialFitResponse()
        _acknowledge(reply, done, gaps)
        return reply

    async def partial_fit_stream(
        self, requests: RequestStream[pb.PartialFitStreamRequest]
    ) -> AsyncIterator[pb.PartialFitStreamResponse]:
        header: pb.PartialFitStreamRequest.Header = await requests.header()
        asked = read_header(header.model_id, header.feature_names, header)
        if header.create_columns:
            await self.partial_fitter.create(asked, header.create_columns)
        builder = await self.partial_fitter.open(asked)
        opening = pb.PartialFitStreamResponse()
        if builder.last_sequence:
            opening.sequence = await self.partial_fitter.last_sequence(asked)
        if entry := await self.catalogue.find(header.model_id):
            opening.revision, opening.n_samples = entry.row.revision, entry.row.n_samples
            opening.info.CopyFrom(encode_info(entry, with_names=True))
        yield opening
        # Batches that arrive during a commit go into the next one together.
        received = prefetch(_receive_batches(requests, builder), lambda b: b.update.data.nbytes)
        async with aclosing(received):
            async for batches in received:
                async for batch, done in self._commit(builder, batches):
                    reply = pb.PartialFitStreamResponse(sequence=batch.sequence)
                    _acknowledge(reply, done, batch.gaps)
                    yield reply

    async def _commit(
        self, builder: UpdateBuilder, batches: Sequence[_ReceivedBatch]
    ) -> AsyncIterator[tuple[_ReceivedBatch, WriteResult]]:
        """Commit the batches together or, if that is refused, those before the one at fault."""
        try:
            done = await self.partial_fitter.append(builder, [batch.update for batch in batches])
        except Error as error:
            if len(batches) == 1 or error.reason not in _REFUSALS_OF_ONE_BATCH:
                raise
            for batch in batches:
                yield batch, (await self.partial_fitter.append(builder, [batch.update]))[0]
        else:
            for pair in zip(batches, done, strict=True):
                yield pair


async def _receive_batches(
    requests: RequestStream[pb.PartialFitStreamRequest], builder: UpdateBuilder
) -> AsyncIterator[_ReceivedBatch]:
    assembler: BatchAssembler | None = None
    async for message in requests:
        assembler = assembler or BatchAssembler(builder)
        await assembler.add(message.chunk)
        if message.more:
            continue
        yield _ReceivedBatch(
            message.sequence, *await assembler.finish(read_key(builder.header, message))
        )
        assembler = None
        hold("upload", 0)
        if requests.is_draining:
            raise shutting_down()
    if assembler is not None:
        raise InvalidArgumentError(
            "the stream ended inside a batch, so that batch was not counted", "INVALID_STREAM"
        )


def _acknowledge(
    reply: pb.PartialFitResponse | pb.PartialFitStreamResponse, done: WriteResult, gaps: Gaps
) -> None:
    reply.revision, reply.n_samples, reply.duplicate = done.revision, done.n_samples, done.duplicate
    write_gaps(reply.gaps, gaps)
