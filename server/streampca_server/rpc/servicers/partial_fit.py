"""Fit, PartialFit and MergeModels."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from streampca._core.errors import Error, FailedPreconditionError, InvalidArgumentError
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._wire.options import decode_options, write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.fit import FitTarget, Fitter
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.partial_fit import PartialFitter
from streampca_server.registry.snapshots import Snapshot
from streampca_server.registry.update_builder import UpdateBuilder, WriteHeader
from streampca_server.registry.updates import Update, WriteResult
from streampca_server.rpc.admission import hold
from streampca_server.rpc.assembler import BatchAssembler
from streampca_server.rpc.prefetch import Prefetcher
from streampca_server.rpc.replies import encode_info, encode_model
from streampca_server.rpc.request_stream import RequestStream, shutting_down
from streampca_server.rpc.write_header import read_claim, read_sender


@dataclass(frozen=True, slots=True)
class _Arrival:
    sequence: int
    update: Update
    gaps: Gaps


@dataclass(frozen=True, slots=True)
class LearningServicer:
    fitter: Fitter
    learner: PartialFitter
    catalogue: Catalogue

    async def fit(self, request: pb.FitRequest) -> pb.FitResponse:
        target, builder = _target(request, "fit"), _new_model(request)
        earlier, assembler = await self.fitter.earlier(target), BatchAssembler(builder)
        await assembler.add(request)
        reply = pb.FitResponse()
        await self._fit(reply, target, builder, assembler, earlier)
        return reply

    async def fit_stream(
        self, requests: RequestStream[pb.FitStreamRequest]
    ) -> pb.FitStreamResponse:
        header: pb.FitStreamRequest.Header = await requests.header()
        target, builder = _target(header, "fit"), _new_model(header)
        earlier, assembler = await self.fitter.earlier(target), BatchAssembler(builder)
        committed = False
        async for message in requests:
            if committed:
                raise InvalidArgumentError("`commit` must be the last message", "INVALID_STREAM")
            committed = message.HasField("commit")
            if not committed:
                await assembler.add(message.chunk)
        # grpcio shows a sender that failed halfway as a clean end of stream.
        if not committed:
            raise InvalidArgumentError(
                "the stream ended without `commit`, so nothing was fitted", "INVALID_STREAM"
            )
        reply = pb.FitStreamResponse()
        await self._fit(reply, target, builder, assembler, earlier)
        return reply

    async def merge_models(self, request: pb.MergeModelsRequest) -> pb.MergeModelsResponse:
        snapshot = await self.fitter.merge(
            _target(request, "merge"), request.source_ids[:], decode_options(request.options)
        )
        return pb.MergeModelsResponse(model=encode_model(snapshot, as_bytes=request.as_bytes))

    async def partial_fit(self, request: pb.PartialFitRequest) -> pb.PartialFitResponse:
        sender = read_sender(request.model_id, request.feature_names, request)
        key = read_claim(sender, request)
        try:
            builder = await self.learner.open(sender)
            assembler = BatchAssembler(builder)
            await assembler.add(request)
            update, gaps = await assembler.finish(key)
        except (InvalidArgumentError, FailedPreconditionError):
            # A batch that was counted need not suit the model that has replaced that one.
            if (done := await self.learner.earlier(sender.model_id, key)) is None:
                raise
            gaps = NO_GAPS
        else:
            (done,) = await self.learner.append(builder.destination, [update])
        reply = pb.PartialFitResponse()
        _acknowledge(reply, done, gaps)
        return reply

    async def partial_fit_stream(
        self, requests: RequestStream[pb.PartialFitStreamRequest]
    ) -> AsyncIterator[pb.PartialFitStreamResponse]:
        header: pb.PartialFitStreamRequest.Header = await requests.header()
        builder = await self.learner.open(
            read_sender(header.model_id, header.feature_names, header)
        )
        opening = pb.PartialFitStreamResponse(sequence=builder.last_sequence)
        if entry := await self.catalogue.find(header.model_id):
            opening.revision, opening.n_samples = entry.row.revision, entry.row.n_samples
            opening.info.CopyFrom(encode_info(entry, with_names=True))
        yield opening
        # Batches that arrive during a commit go into the next one together.
        async with Prefetcher(
            _arrivals(requests, builder), lambda a: a.update.data.nbytes
        ) as prefetcher:
            while arrivals := await prefetcher.take():
                async for arrival, done in self._commit(builder, arrivals):
                    reply = pb.PartialFitStreamResponse(sequence=arrival.sequence)
                    _acknowledge(reply, done, arrival.gaps)
                    yield reply

    async def _commit(
        self, builder: UpdateBuilder, arrivals: Sequence[_Arrival]
    ) -> AsyncIterator[tuple[_Arrival, WriteResult]]:
        """Commit the batches together or, if that is refused, those before the one at fault."""
        try:
            done = await self.learner.append(builder.destination, [a.update for a in arrivals])
        except Error as error:
            if len(arrivals) == 1 or error.reason not in ("STATE_LIMIT", "SEQUENCE_OVERLAP"):
                raise
            for arrival in arrivals:
                yield arrival, (await self.learner.append(builder.destination, [arrival.update]))[0]
        else:
            for pair in zip(arrivals, done, strict=True):
                yield pair

    async def _fit(
        self,
        reply: pb.FitResponse | pb.FitStreamResponse,
        target: FitTarget,
        builder: UpdateBuilder,
        assembler: BatchAssembler,
        earlier: Snapshot | None,
    ) -> None:
        update, gaps = await assembler.finish(None)
        snapshot = earlier or await self.fitter.fit(target, builder.destination.assumed, update)
        reply.model.CopyFrom(encode_model(snapshot, as_bytes=not assembler.came_as_values))
        write_gaps(reply.gaps, gaps)
        metrics.ROWS_LEARNED.inc(0 if earlier else update.data.n_samples)


async def _arrivals(
    requests: RequestStream[pb.PartialFitStreamRequest], builder: UpdateBuilder
) -> AsyncIterator[_Arrival]:
    assembler: BatchAssembler | None = None
    async for message in requests:
        assembler = assembler or BatchAssembler(builder)
        await assembler.add(message.chunk)
        if message.more:
            continue
        yield _Arrival(
            message.sequence, *await assembler.finish(read_claim(builder.sender, message))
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


def _new_model(request: pb.FitRequest | pb.FitStreamRequest.Header) -> UpdateBuilder:
    options = decode_options(request.options)
    return UpdateBuilder(WriteHeader(request.model_id, options, tuple(request.feature_names)))


def _target(
    request: pb.FitRequest | pb.FitStreamRequest.Header | pb.MergeModelsRequest, verb: str
) -> FitTarget:
    return FitTarget(
        request.model_id, request.replace, IdempotencyKey.of_request(verb, request.request_id)
    )
