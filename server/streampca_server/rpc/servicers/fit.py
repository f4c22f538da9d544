"""Decompose: a Fit that touches no store."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from streampca._wire.matrix import row_spans, write_matrix
from streampca._wire.options import decode_options, write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry import snapshots
from streampca_server.registry.fit import Fitter
from streampca_server.registry.update_builder import UpdateBuilder, WriteHeader
from streampca_server.rpc.assembler import BatchAssembler
from streampca_server.rpc.replies import data_type, encode_model
from streampca_server.rpc.request_stream import RequestStream


@dataclass(frozen=True, slots=True)
class SolvingServicer:
    fitter: Fitter

    async def decompose(
        self, requests: RequestStream[pb.DecomposeRequest]
    ) -> AsyncIterator[pb.DecomposeResponse]:
        header: pb.DecomposeRequest.Header = await requests.header()
        builder = UpdateBuilder(
            WriteHeader("", decode_options(header.options), tuple(header.feature_names))
        )
        assembler = BatchAssembler(builder)
        async for message in requests:
            await assembler.add(message.chunk)
        update, gaps = await assembler.finish(None)
        definition, as_bytes = builder.destination.assumed, not assembler.came_as_values
        _, found = await self.fitter.solve(definition, update.data)
        model = encode_model(snapshots.first("", 0, definition, found), as_bytes=as_bytes)
        first = pb.DecomposeResponse(model=model)
        write_gaps(first.gaps, gaps)
        yield first
        if not model.HasField("components"):
            for span in row_spans(len(found.components), found.mean.nbytes):
                reply = pb.DecomposeResponse()
                write_matrix(reply.components, found.components[span], data_type(as_bytes))
                yield reply
