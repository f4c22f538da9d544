"""Training data as Chunk messages: rows, or their moments where those are smaller."""

from collections.abc import Iterator
from typing import TypeVar

from streampca.moments import Array, Batch, Moments
from streampca.moments.state import packed_length
from streampca.v1 import pca_pb2 as pb
from streampca.wire.matrix import (
    CHUNK_BYTES,
    data_type_of,
    row_spans,
    write_matrix,
)

M = TypeVar("M", pb.FitStreamRequest, pb.PartialFitStreamRequest)
Upload = Batch | Moments
# Messages that hold training data under the same field names.
Carrier = pb.Chunk | pb.FitRequest | pb.PartialFitRequest


def fits_one_message(data: Upload) -> bool:
    if isinstance(data, Batch):
        return data.rows.nbytes <= CHUNK_BYTES
    return 8 * packed_length(data.n_samples, data.n_features) <= CHUNK_BYTES


def write_whole(message: Carrier, data: Upload) -> None:
    if isinstance(data, Batch):
        _write_rows(message, data, slice(None))
    else:
        _write_moments(message.moments, data, data.packed_scatter())


def write_chunks(kind: type[M], data: Upload) -> Iterator[tuple[M, bool]]:
    """Stream messages that hold the data, each with whether more follow."""
    if isinstance(data, Batch):
        for span in row_spans(len(data.rows), data.rows[:1].nbytes):
            message = kind()
            _write_rows(message.chunk, data, span)
            yield message, span.stop < len(data.rows)
        return
    packed = data.packed_scatter()
    for span in row_spans(len(packed), packed.itemsize):
        message = kind()
        if span.start == 0:
            _write_moments(message.chunk.moments, data, packed[span])
        else:
            message.chunk.more_scatter = _to_bytes(packed[span])
        yield message, span.stop < len(packed)


def _write_rows(message: Carrier, batch: Batch, span: slice) -> None:
    write_matrix(message.rows, batch.rows[span], data_type_of(batch.rows))
    if batch.weights is not None:
        message.weights.extend(batch.weights[span].tolist())


def _write_moments(message: pb.Moments, moments: Moments, packed: Array) -> None:
    message.n_samples, message.total_weight = moments.n_samples, moments.total_weight
    message.mean.extend(moments.mean.tolist())
    message.mean_remainder.extend(moments.mean_remainder.tolist())
    message.scatter = _to_bytes(packed)


def _to_bytes(values: Array) -> bytes:
    return values.astype("<f8", copy=False).tobytes()
