"""Training data as messages: rows, or their moments."""

from collections.abc import Iterator
from typing import TypeVar

from streampca._core.arrays import Array
from streampca._core.state import Batch, Data, Moments
from streampca._core.state.moments import packed_length
from streampca._wire.matrix import CHUNK_BYTES, data_type_of, row_spans, write_matrix
from streampca.v1 import pca_pb2 as pb

M = TypeVar("M", pb.FitStreamRequest, pb.PartialFitStreamRequest, pb.DecomposeRequest)
# Messages that hold training data under the same field names.
Carrier = pb.Chunk | pb.FitRequest | pb.PartialFitRequest


def fits_one_message(data: Data) -> bool:
    if isinstance(data, Batch):
        return data.rows.nbytes <= CHUNK_BYTES
    return 8 * packed_length(data.n_samples, data.n_features) <= CHUNK_BYTES


def write_whole(message: Carrier, data: Data, half_life: float | None) -> None:
    """`half_life` is the one that moments were summed with."""
    if isinstance(data, Batch):
        _write_rows(message, data)
    else:
        _write_moments(message.moments, data, data.packed_scatter(), half_life)


def write_chunks(kind: type[M], data: Data, half_life: float | None) -> Iterator[tuple[M, bool]]:
    """Stream messages that hold the data, each with whether more follow."""
    if isinstance(data, Batch):
        for span in row_spans(len(data.rows), data.rows[:1].nbytes):
            message = kind()
            _write_rows(message.chunk, data.part(span))
            yield message, span.stop < len(data.rows)
        return
    packed = data.packed_scatter()
    for span in row_spans(len(packed), packed.itemsize):
        message = kind()
        if span.start == 0:
            _write_moments(message.chunk.moments, data, packed[span], half_life)
        else:
            message.chunk.more_scatter = _to_bytes(packed[span])
        yield message, span.stop < len(packed)


def _write_rows(message: Carrier, batch: Batch) -> None:
    write_matrix(message.rows, batch.rows, data_type_of(batch.rows))
    if batch.weights is not None:
        message.weights.extend(batch.weights.tolist())


def _write_moments(
    message: pb.Moments, moments: Moments, packed: Array, half_life: float | None
) -> None:
    message.n_samples, message.half_life = moments.n_samples, half_life or 0
    message.total_weight, message.squared_weight = moments.total_weight, moments.squared_weight
    message.mean.extend(moments.mean.tolist())
    message.mean_remainder.extend(moments.mean_remainder.tolist())
    message.scatter = _to_bytes(packed)
    witnesses, kept = message.witnesses, moments.calibration_rows
    write_matrix(witnesses.recent, kept.recent, pb.DATA_TYPE_FLOAT64)
    write_matrix(witnesses.sample, kept.sample, pb.DATA_TYPE_FLOAT64)
    witnesses.recent_weights.extend(kept.recent_weights.tolist())
    witnesses.sample_keys.extend(kept.sample_keys.tolist())


def _to_bytes(values: Array) -> bytes:
    return values.astype("<f8", copy=False).tobytes()
