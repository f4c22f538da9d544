"""Arrays to Matrix messages and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streampca._core.arrays import Array, Floats
from streampca._core.blocks import spans
from streampca._core.errors import InvalidArgumentError
from streampca._core.limits import check_width
from streampca.v1 import pca_pb2 as pb

# Small enough to stay in cache and to keep both ends busy, large enough to hide a message's cost.
CHUNK_BYTES = 1 << 20

AS_VALUES = pb.DATA_TYPE_UNSPECIFIED
_DTYPES: dict[int, np.dtype[np.floating]] = {
    pb.DATA_TYPE_FLOAT32: np.dtype("<f4"),
    pb.DATA_TYPE_FLOAT64: np.dtype("<f8"),
}


def data_type_of(array: Floats) -> pb.DataType:
    return pb.DATA_TYPE_FLOAT32 if array.itemsize == 4 else pb.DATA_TYPE_FLOAT64


def write_matrix(message: pb.Matrix, array: Floats, data_type: pb.DataType) -> None:
    """Fill a message in place, which spares protobuf a copy of the bytes."""
    message.rows, message.columns = array.shape
    if data_type == AS_VALUES:
        message.values.extend(array.ravel().tolist())
    else:
        message.data_type = data_type
        message.data = array.astype(_DTYPES[data_type], copy=False).tobytes()


def read_matrix(message: pb.Matrix) -> Floats:
    """The message's numbers, which may be a read-only view of its bytes."""
    rows, columns, data = message.rows, message.columns, message.data
    check_width(columns)
    if message.data_type == AS_VALUES and not data:
        if len(message.values) != rows * columns:
            raise _bad_matrix(message, f"{rows * columns:,} values", len(message.values))
        return read_vector(message.values).reshape(rows, columns)
    dtype = _DTYPES.get(message.data_type)
    if dtype is None or message.values:
        raise InvalidArgumentError(
            "a matrix needs either `values` alone, or `data` with a `data_type` of "
            f"DATA_TYPE_FLOAT32 or DATA_TYPE_FLOAT64; got data_type {message.data_type}, "
            f"{len(data):,} bytes and {len(message.values):,} values",
            "INVALID_MATRIX",
        )
    if len(data) != rows * columns * dtype.itemsize:
        raise _bad_matrix(message, f"{rows * columns * dtype.itemsize:,} bytes", len(data))
    return np.ndarray((rows, columns), dtype, data)


def read_vector(values: Sequence[float]) -> Array:
    return np.array(values[:], dtype=np.float64)


def row_spans(n_rows: int, row_bytes: int) -> Iterator[slice]:
    """Spans of rows that each fill about one chunk. No rows still make one span."""
    return spans(n_rows, max(1, CHUNK_BYTES // max(row_bytes, 1)))


def matrix_messages(
    kind: Any, header: dict[str, Any], field: str, matrix: Floats, row_bytes: int = 0
) -> Iterator[Any]:
    """The requests of a stream: a header, and then the matrix in `field`, a chunk at a time."""
    yield kind(header=header)
    for span in row_spans(len(matrix), row_bytes or matrix[:1].nbytes):
        message = kind()
        write_matrix(getattr(message, field), matrix[span], data_type_of(matrix))
        yield message


def _bad_matrix(message: pb.Matrix, needed: str, found: int) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"a matrix of {message.rows:,} × {message.columns:,} needs {needed}; got {found:,}",
        "INVALID_MATRIX",
    )
