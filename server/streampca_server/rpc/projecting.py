"""Transform and InverseTransform."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import numpy as np

from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError, ResourceExhaustedError, quote
from streampca.limits import MAX_MESSAGE_BYTES
from streampca.moments import Array, Batch, Floats
from streampca.v1 import pca_pb2 as pb
from streampca.wire.matrix import read_matrix, row_spans, write_matrix
from streampca_server.registry.reader import Choice, Reader
from streampca_server.registry.snapshots import Snapshot
from streampca_server.rpc.inbox import Inbox
from streampca_server.rpc.offload import compute

_LARGEST = {4: float(np.finfo(np.float32).max), 8: float(np.finfo(np.float64).max)}


@dataclass(frozen=True, slots=True)
class ProjectingServicer:
    reader: Reader

    async def transform(self, request: pb.TransformRequest) -> pb.TransformResponse:
        rows = read_matrix(request.rows)
        snapshot = await self.reader.snapshot(_choice(request))
        job = _forward(snapshot, rows, request.rows.data_type, tuple(request.feature_names), 0)
        reply = pb.TransformResponse(revision=snapshot.revision)
        await job.run(reply.scores, slice(0, len(rows)))
        return reply

    async def transform_stream(
        self, inbox: Inbox[pb.TransformStreamRequest]
    ) -> AsyncIterator[pb.TransformStreamResponse]:
        header: pb.TransformStreamRequest.Header = await inbox.header()
        choice, names, seen = _choice(header), tuple(header.feature_names), 0
        snapshot = await self.reader.snapshot(choice)
        async for message in inbox:
            rows = read_matrix(message.rows)
            if header.follow:
                snapshot = await self.reader.snapshot(choice)
            job = _forward(snapshot, rows, message.rows.data_type, names, seen)
            for span in row_spans(len(rows), 8 * len(snapshot.decomposition.components)):
                reply = pb.TransformStreamResponse(revision=snapshot.revision)
                await job.run(reply.scores, span)
                yield reply
            seen += len(rows)

    async def inverse_transform(
        self, request: pb.InverseTransformRequest
    ) -> pb.InverseTransformResponse:
        scores = read_matrix(request.scores)
        choice = Choice(request.model_id, request.revision, request.tag)
        snapshot = await self.reader.snapshot_for_scores(choice)
        job = _backward(snapshot, scores, request.scores.data_type, 0)
        columns = snapshot.definition.columns
        if len(scores) * columns.count * scores.itemsize > MAX_MESSAGE_BYTES:
            raise ResourceExhaustedError(
                f"{len(scores):,} rows of {columns.count:,} columns would pass the limit of "
                f"{MAX_MESSAGE_BYTES >> 20} MiB on a message; use InverseTransformStream",
                "MESSAGE_LIMIT",
            )
        reply = pb.InverseTransformResponse(revision=snapshot.revision, feature_names=columns.names)
        await job.run(reply.rows, slice(0, len(scores)))
        return reply

    async def inverse_transform_stream(
        self, inbox: Inbox[pb.InverseTransformStreamRequest]
    ) -> AsyncIterator[pb.InverseTransformStreamResponse]:
        header: pb.InverseTransformStreamRequest.Header = await inbox.header()
        choice = Choice(header.model_id, header.revision, header.tag)
        snapshot = await self.reader.snapshot_for_scores(choice)
        names, seen = snapshot.definition.columns.names, 0
        async for message in inbox:
            scores = read_matrix(message.scores)
            job = _backward(snapshot, scores, message.scores.data_type, seen)
            for span in row_spans(len(scores), 8 * snapshot.definition.columns.count):
                reply = pb.InverseTransformStreamResponse(
                    revision=snapshot.revision, feature_names=names
                )
                await job.run(reply.rows, span)
                yield reply
                names = ()
            seen += len(scores)


@dataclass(slots=True)
class _Job:
    """A linear map to apply to one message's matrix, and to answer in that matrix's form."""

    apply: Callable[[Floats], Array]
    work_per_row: int
    given: Batch
    data_type: pb.DataType

    async def run(self, reply: pb.Matrix, span: slice) -> None:
        given = self.given
        part = Batch(given.rows[span], None, given.names, given.first_row + span.start)
        await compute(len(part.rows) * self.work_per_row, lambda: self._answer(reply, part))

    @np.errstate(all="ignore")
    def _answer(self, reply: pb.Matrix, part: Batch) -> None:
        part.check_values()
        result = self.apply(part.rows)
        largest = _LARGEST[part.rows.itemsize]
        if not float(np.vdot(result, result)) <= largest:
            fits = (np.abs(result) <= largest).all(axis=1)
            if not fits.all():
                raise InvalidArgumentError(
                    f"the answer for row {part.first_row + int(fits.argmin())} is too large for "
                    f"float{8 * part.rows.itemsize}",
                    "ANSWER_OVERFLOW",
                )
        write_matrix(reply, result, self.data_type)


def _forward(
    snapshot: Snapshot, rows: Floats, data_type: pb.DataType, names: Names, first_row: int
) -> _Job:
    found = snapshot.decomposition
    order = Columns(rows.shape[1], names).order_for(snapshot.definition.columns)

    def apply(part: Floats) -> Array:
        return found.transform(part if order is None else part.take(order, axis=1))

    work = found.components.size + 16 * rows.shape[1]
    return _Job(apply, work, Batch(rows, None, names, first_row), data_type)


def _backward(snapshot: Snapshot, scores: Floats, data_type: pb.DataType, first_row: int) -> _Job:
    found = snapshot.decomposition
    count, n_features = found.components.shape
    if scores.shape[1] != count:
        raise InvalidArgumentError(
            f"got {scores.shape[1]:,} scores to a row; revision {snapshot.revision} of model "
            f"{quote(snapshot.model_id)} has {count:,} components",
            "COLUMN_MISMATCH",
        )
    work = (count + 16) * n_features
    return _Job(found.inverse_transform, work, Batch(scores, None, (), first_row), data_type)


def _choice(request: pb.TransformRequest | pb.TransformStreamRequest.Header) -> Choice:
    return Choice(request.model_id, request.revision, request.tag, request.max_staleness_seconds)
