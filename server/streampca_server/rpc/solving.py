"""Decompose: a Fit that touches no store."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from streampca.v1 import pca_pb2 as pb
from streampca.wire.matrix import row_spans, write_matrix
from streampca.wire.options import decode_options, write_gaps
from streampca_server.registry import snapshots
from streampca_server.registry.fitter import Fitter
from streampca_server.registry.intake import Intake, Sender
from streampca_server.rpc.assembler import Assembler
from streampca_server.rpc.inbox import Inbox
from streampca_server.rpc.replies import data_type, encode_model


@dataclass(frozen=True, slots=True)
class SolvingServicer:
    fitter: Fitter

    async def decompose(
        self, inbox: Inbox[pb.DecomposeRequest]
    ) -> AsyncIterator[pb.DecomposeResponse]:
        header: pb.DecomposeRequest.Header = await inbox.header()
        intake = Intake(Sender("", decode_options(header.options), tuple(header.feature_names)))
        assembler = Assembler(intake)
        async for message in inbox:
            await assembler.add(message.chunk)
        update, gaps = await assembler.finish(None)
        definition, as_bytes = intake.destination.assumed, not assembler.came_as_values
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
