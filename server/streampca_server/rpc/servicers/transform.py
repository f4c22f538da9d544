"""Transform and InverseTransform."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Floats
from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError, quote
from streampca._core.gaps import NO_GAPS, has_gaps
from streampca._core.limits import MAX_MESSAGE_BYTES
from streampca._core.preprocessing import Preprocessor
from streampca._core.state import Batch
from streampca._core.state.batch import is_surely_within
from streampca._wire.matrix import read_matrix, row_spans, write_matrix
from streampca._wire.options import write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.registry.reader import Reader
from streampca_server.registry.snapshots import Snapshot
from streampca_server.rpc.admission import hold
from streampca_server.rpc.offload import compute
from streampca_server.rpc.parsing import COPIES
from streampca_server.rpc.request_stream import RequestStream
from streampca_server.rpc.requests import read_revision

_LARGEST = {4: float(np.finfo(np.float32).max), 8: float(np.finfo(np.float64).max)}


@dataclass(frozen=True, slots=True)
class TransformServicer:
    reader: Reader

    async def transform(self, request: pb.TransformRequest) -> pb.TransformResponse:
        batch = Batch(read_matrix(request.rows), None, tuple(request.feature_names))
        snapshot = await self.reader.snapshot(read_revision(request))
        preprocessor = Preprocessor(snapshot.definition)
        count = len(snapshot.decomposition.components)
        _check_reply_size(batch, count, "TransformStream")
        reply = pb.TransformResponse()
        await _forward(reply, snapshot, preprocessor, batch, request.rows.data_type)
        return reply

    async def transform_stream(
        self, requests: RequestStream[pb.TransformStreamRequest]
    ) -> AsyncIterator[pb.TransformStreamResponse]:
        header: pb.TransformStreamRequest.Header = await requests.header()
        ref, names, seen = read_revision(header), tuple(header.feature_names), 0
        snapshot = await self.reader.snapshot(ref)
        preprocessor = Preprocessor(snapshot.definition)
        async for message in requests:
            batch = Batch(read_matrix(message.rows), None, names, seen)
            if header.follow:
                snapshot = await self.reader.snapshot(ref)
                preprocessor = preprocessor.moved_to(snapshot.definition)
            for span in row_spans(batch.n_samples, 8 * len(snapshot.decomposition.components)):
                reply = pb.TransformStreamResponse()
                await _forward(
                    reply, snapshot, preprocessor, batch.part(span), message.rows.data_type
                )
                yield reply
            seen += batch.n_samples

    async def inverse_transform(
        self, request: pb.InverseTransformRequest
    ) -> pb.InverseTransformResponse:
        batch = Batch(read_matrix(request.scores))
        snapshot = await self.reader.snapshot_for_scores(read_revision(request))
        columns = snapshot.definition.columns
        _check_reply_size(batch, columns.count, "InverseTransformStream")
        reply = pb.InverseTransformResponse(feature_names=columns.names)
        await _backward(reply, snapshot, batch, request.scores.data_type)
        return reply

    async def inverse_transform_stream(
        self, requests: RequestStream[pb.InverseTransformStreamRequest]
    ) -> AsyncIterator[pb.InverseTransformStreamResponse]:
        header: pb.InverseTransformStreamRequest.Header = await requests.header()
        snapshot = await self.reader.snapshot_for_scores(read_revision(header))
        names, seen = snapshot.definition.columns.names, 0
        async for message in requests:
            batch = Batch(read_matrix(message.scores), first_row=seen)
            for span in row_spans(batch.n_samples, 8 * snapshot.definition.columns.count):
                reply = pb.InverseTransformStreamResponse(feature_names=names)
                await _backward(reply, snapshot, batch.part(span), message.scores.data_type)
                yield reply
                names = ()
            seen += batch.n_samples


async def _forward(
    reply: pb.TransformResponse | pb.TransformStreamResponse,
    snapshot: Snapshot,
    preprocessor: Preprocessor,
    batch: Batch,
    data_type: pb.DataType,
) -> None:
    found = snapshot.decomposition

    def work() -> None:
        parts, gaps = [], NO_GAPS
        for block in preprocessor.blocks(batch):
            parts.append(block.apply(found.projection.transform))
            gaps = gaps.plus(block.gaps)
        _answer(
            reply.scores, parts[0] if len(parts) == 1 else np.concatenate(parts), batch, data_type
        )
        write_gaps(reply.gaps, gaps)

    reply.revision = snapshot.revision
    per_row = found.components.size + 16 * (len(found.mean) + found.precision.size)
    await compute(batch.n_samples * per_row, work)
    metrics.ROWS_TRANSFORMED.inc(batch.n_samples)


async def _backward(
    reply: pb.InverseTransformResponse | pb.InverseTransformStreamResponse,
    snapshot: Snapshot,
    batch: Batch,
    data_type: pb.DataType,
) -> None:
    found, definition = snapshot.decomposition, snapshot.definition
    count, width = len(found.components), definition.columns.count
    if batch.rows.shape[1] != count:
        raise InvalidArgumentError(
            f"got {batch.rows.shape[1]:,} scores to a row; revision {snapshot.revision} of model "
            f"{quote(snapshot.model_id)} has {count:,} components",
            "COLUMN_MISMATCH",
        )

    def work() -> None:
        batch.may_have_gaps = definition.options.missing == "skip"
        batch.check_values()
        _answer(reply.rows, found.projection.inverse_transform(batch.rows, width), batch, data_type)

    reply.revision = snapshot.revision
    await compute(batch.n_samples * (count + 16) * width, work)
    metrics.ROWS_INVERTED.inc(batch.n_samples)


def _answer(reply: pb.Matrix, result: Floats, given: Batch, data_type: pb.DataType) -> None:
    """Write the result in the form and the type of what was given, if it fits that type."""
    largest = _LARGEST[given.rows.itemsize]
    if not is_surely_within(result, largest):
        was_skipped = has_gaps(given.rows) & np.isnan(result).all(axis=1)
        fits = (np.abs(result) <= largest).all(axis=1) | was_skipped
        if not fits.all():
            raise InvalidArgumentError(
                f"the answer for row {given.first_row + int(fits.argmin())} is too large for "
                f"float{8 * given.rows.itemsize}",
                "ANSWER_OVERFLOW",
            )
    write_matrix(reply, result, data_type)


def _check_reply_size(given: Batch, n_columns: int, instead: str) -> None:
    if (nbytes := given.n_samples * n_columns * given.rows.itemsize) > MAX_MESSAGE_BYTES:
        raise ResourceExhaustedError(
            f"{given.n_samples:,} rows of {n_columns:,} columns would pass the limit of "
            f"{MAX_MESSAGE_BYTES >> 20} MiB on a message; use {instead}",
            "MESSAGE_LIMIT",
        )
    hold("reply", COPIES * nbytes)
