"""Training data as messages: rows, or their moments."""

from collections.abc import Iterator
from typing import TypeVar

from streampca._core.options import Options
from streampca._core.state import Batch, Data
from streampca._wire.matrix import CHUNK_BYTES, data_type_of, row_spans, write_matrix
from streampca._wire.moments import scatter_bytes, write_moments
from streampca.v1 import pca_pb2 as pb

M = TypeVar("M", pb.FitStreamRequest, pb.PartialFitStreamRequest, pb.DecomposeRequest)
# Messages that hold training data under the same field names.
DataMessage = pb.Chunk | pb.FitRequest | pb.PartialFitRequest


def fits_one_message(data: Data) -> bool:
    if isinstance(data, Batch):
        return data.rows.nbytes <= CHUNK_BYTES
    return scatter_bytes(data) <= CHUNK_BYTES


def write_whole(message: DataMessage, data: Data, options: Options) -> None:
    """`options` are those that moments were summed with."""
    if isinstance(data, Batch):
        _write_rows(message, data)
    else:
        scatter, factor = write_moments(message.moments, data, options)
        message.moments.scatter, message.moments.factor = scatter.tobytes(), factor.tobytes()


def write_chunks(kind: type[M], data: Data, options: Options) -> Iterator[tuple[M, bool]]:
    """Stream messages that hold the data, each with whether more follow."""
    if isinstance(data, Batch):
        for span in row_spans(len(data.rows), data.rows[:1].nbytes):
            message = kind()
            _write_rows(message.chunk, data.part(span))
            yield message, span.stop < len(data.rows)
        return
    first = kind()
    scatter, factor = write_moments(first.chunk.moments, data, options)
    # A factor is less than three times as long as the scatter, so it is complete when that is.
    for span in row_spans(len(scatter), 4 if factor else 1):
        pieces = scatter[span].tobytes(), factor[3 * span.start : 3 * span.stop].tobytes()
        if span.start == 0:
            message = first
            message.chunk.moments.scatter, message.chunk.moments.factor = pieces
        else:
            message = kind()
            message.chunk.more_scatter, message.chunk.more_factor = pieces
        yield message, span.stop < len(scatter)


def _write_rows(message: DataMessage, batch: Batch) -> None:
    write_matrix(message.rows, batch.rows, data_type_of(batch.rows))
    if batch.weights is not None:
        message.weights.extend(batch.weights.tolist())
