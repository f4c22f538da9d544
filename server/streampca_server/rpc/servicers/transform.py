"""Transform and InverseTransform."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np

from streampca._core.errors import ResourceExhaustedError
from streampca._core.gaps import NO_GAPS
from streampca._core.inverse import check_fits_type, invert
from streampca._core.limits import MAX_MESSAGE_BYTES
from streampca._core.preprocessing import Preprocessor
from streampca._core.state import Batch
from streampca._wire.matrix import read_matrix, row_spans, write_matrix
from streampca._wire.options import write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.registry.reader import Reader, RevisionRef
from streampca_server.registry.snapshots import Snapshot
from streampca_server.rpc.admission import hold
from streampca_server.rpc.dispatch import current_caller
from streampca_server.rpc.offload import compute
from streampca_server.rpc.parsing import COPIES
from streampca_server.rpc.replies import encode_snapshot
from streampca_server.rpc.request_stream import RequestStream
from streampca_server.rpc.requests import read_revision

_MOST_ATTACHED_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class TransformServicer:
    reader: Reader

    async def transform(self, request: pb.TransformRequest) -> pb.TransformResponse:
        batch = Batch(read_matrix(request.rows), None, tuple(request.feature_names))
        snapshot = await self._snapshot(read_revision(request), request.keep_revision)
        preprocessor = Preprocessor(snapshot.definition)
        count = len(snapshot.decomposition.components)
        _check_reply_size(batch, count, "TransformStream")
        reply = pb.TransformResponse()
        await _forward(reply, snapshot, preprocessor, batch, request.rows.data_type)
        if request.HasField("known_model_digest"):
            await _attach_model(reply, snapshot, request.known_model_digest)
        return reply

    async def transform_stream(
        self, requests: RequestStream[pb.TransformStreamRequest]
    ) -> AsyncIterator[pb.TransformStreamResponse]:
        header: pb.TransformStreamRequest.Header = await requests.header()
        ref, names, seen = read_revision(header), tuple(header.feature_names), 0
        snapshot = await self._snapshot(ref, header.keep_revision)
        preprocessor, known = Preprocessor(snapshot.definition), header.known_model_digest
        async for message in requests:
            batch = Batch(read_matrix(message.rows), None, names, seen)
            if header.follow:
                snapshot = await self._snapshot(ref, header.keep_revision)
                preprocessor = preprocessor.moved_to(snapshot.definition)
            for span in row_spans(batch.n_samples, 8 * len(snapshot.decomposition.components)):
                reply = pb.TransformStreamResponse()
                await _forward(
                    reply, snapshot, preprocessor, batch.part(span), message.rows.data_type
                )
                if header.HasField("known_model_digest"):
                    await _attach_model(reply, snapshot, known)
                    known = snapshot.digest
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

    async def _snapshot(self, ref: RevisionRef, keep: bool) -> Snapshot:
        if keep:
            return await self.reader.kept_snapshot(ref, may_write=current_caller.get().may_write)
        return await self.reader.snapshot(ref)


async def _attach_model(
    reply: pb.TransformResponse | pb.TransformStreamResponse, snapshot: Snapshot, known: int
) -> None:
    if snapshot.digest == known:
        return
    components = snapshot.decomposition.components

    def work() -> None:
        reply.model.CopyFrom(encode_snapshot(snapshot, as_bytes=True))
        reply.model_digest = snapshot.digest
        if not reply.model.HasField("components") and components.nbytes <= _MOST_ATTACHED_BYTES:
            write_matrix(reply.model.components, components, pb.DATA_TYPE_FLOAT64)

    nbytes = min(components.nbytes, _MOST_ATTACHED_BYTES)
    hold("reply", COPIES * (reply.ByteSize() + nbytes))
    await compute(4 * nbytes, work)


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
        scores = parts[0] if len(parts) == 1 else np.concatenate(parts)
        check_fits_type(scores, batch)
        write_matrix(reply.scores, scores, data_type)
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

    def work() -> None:
        rows = invert(
            batch, found.projection, definition.options, snapshot.model_id, snapshot.revision
        )
        write_matrix(reply.rows, rows, data_type)

    reply.revision = snapshot.revision
    await compute(batch.n_samples * (count + 16) * width, work)
    metrics.ROWS_INVERTED.inc(batch.n_samples)


def _check_reply_size(given: Batch, n_columns: int, instead: str) -> None:
    if (nbytes := given.n_samples * n_columns * given.rows.itemsize) > MAX_MESSAGE_BYTES:
        raise ResourceExhaustedError(
            f"{given.n_samples:,} rows of {n_columns:,} columns would pass the limit of "
            f"{MAX_MESSAGE_BYTES >> 20} MiB on a message; use {instead}",
            "MESSAGE_LIMIT",
        )
    hold("reply", COPIES * nbytes)
