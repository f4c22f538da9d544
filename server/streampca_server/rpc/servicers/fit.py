"""Fit, MergeModels, and Decompose, which is a Fit that stores nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from streampca._core.errors import InvalidArgumentError
from streampca._wire.matrix import row_spans, write_matrix
from streampca._wire.options import decode_options, write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.registry import snapshots
from streampca_server.registry.fit import FitTarget, Fitter
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.update_builder import UpdateBuilder
from streampca_server.registry.updates import WriteHeader
from streampca_server.rpc.assembler import BatchAssembler
from streampca_server.rpc.replies import data_type, encode_snapshot
from streampca_server.rpc.request_stream import RequestStream

_FitHeader = pb.FitRequest | pb.FitStreamRequest.Header


@dataclass(frozen=True, slots=True)
class FitServicer:
    fitter: Fitter

    async def fit(self, request: pb.FitRequest) -> pb.FitResponse:
        async with self._fitting(request, reply := pb.FitResponse()) as assembler:
            await assembler.add(request)
        return reply

    async def fit_stream(
        self, requests: RequestStream[pb.FitStreamRequest]
    ) -> pb.FitStreamResponse:
        reply, committed = pb.FitStreamResponse(), False
        async with self._fitting(await requests.header(), reply) as assembler:
            async for message in requests:
                if committed:
                    raise InvalidArgumentError(
                        "`commit` must be the last message", "INVALID_STREAM"
                    )
                committed = message.HasField("commit")
                if not committed:
                    await assembler.add(message.chunk)
            # grpcio shows a sender that failed halfway as a clean end of stream.
            if not committed:
                raise InvalidArgumentError(
                    "the stream ended without `commit`, so nothing was fitted", "INVALID_STREAM"
                )
        return reply

    async def merge_models(self, request: pb.MergeModelsRequest) -> pb.MergeModelsResponse:
        snapshot = await self.fitter.merge(
            _target(request, "merge"), request.source_ids[:], decode_options(request.options)
        )
        return pb.MergeModelsResponse(model=encode_snapshot(snapshot, as_bytes=request.as_bytes))

    async def decompose(
        self, requests: RequestStream[pb.DecomposeRequest]
    ) -> AsyncIterator[pb.DecomposeResponse]:
        header: pb.DecomposeRequest.Header = await requests.header()
        builder = _new_model("", header)
        assembler = BatchAssembler(builder)
        async for message in requests:
            await assembler.add(message.chunk)
        update, gaps = await assembler.finish(None)
        definition, as_bytes = builder.definition, not assembler.came_as_values
        _, found = await self.fitter.solve(definition, update.data)
        model = encode_snapshot(snapshots.first("", 0, definition, found), as_bytes=as_bytes)
        first = pb.DecomposeResponse(model=model)
        write_gaps(first.gaps, gaps)
        yield first
        if not model.HasField("components"):
            for span in row_spans(len(found.components), found.mean.nbytes):
                reply = pb.DecomposeResponse()
                write_matrix(reply.components, found.components[span], data_type(as_bytes))
                yield reply

    @asynccontextmanager
    async def _fitting(
        self, header: _FitHeader, reply: pb.FitResponse | pb.FitStreamResponse
    ) -> AsyncIterator[BatchAssembler]:
        """Once the block has added the rows, fit the model and write it into `reply`."""
        target, builder = _target(header, "fit"), _new_model(header.model_id, header)
        earlier = await self.fitter.earlier(target)
        yield (assembler := BatchAssembler(builder))
        update, gaps = await assembler.finish(None)
        snapshot = earlier or await self.fitter.fit(target, builder.definition, update)
        reply.model.CopyFrom(encode_snapshot(snapshot, as_bytes=not assembler.came_as_values))
        write_gaps(reply.gaps, gaps)
        metrics.ROWS_LEARNED.inc(0 if earlier else update.data.n_samples)


def _new_model(model_id: str, header: _FitHeader | pb.DecomposeRequest.Header) -> UpdateBuilder:
    options = decode_options(header.options)
    return UpdateBuilder(WriteHeader(model_id, options, tuple(header.feature_names)))


def _target(request: _FitHeader | pb.MergeModelsRequest, verb: str) -> FitTarget:
    return FitTarget(
        request.model_id, request.replace, IdempotencyKey.of_request(verb, request.request_id)
    )
