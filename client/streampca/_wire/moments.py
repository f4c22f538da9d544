"""Moments to messages and back. The scatter's bytes may be spread over several messages."""

import math
from typing import Any

import numpy as np

from streampca._core.arrays import Array
from streampca._core.errors import InvalidArgumentError
from streampca._core.limits import check_state, check_width, state_bytes
from streampca._core.options import Options
from streampca._core.state import Moments, encoding
from streampca._core.state.factoring import SMALLEST_SQUARES
from streampca._core.state.moments import invalid_moments
from streampca._core.state.scatter import most_factor_rows
from streampca._wire.matrix import read_matrix, read_vector, write_matrix
from streampca.v1 import pca_pb2 as pb


def write_moments(
    message: pb.Moments, moments: Moments, options: Options
) -> tuple[memoryview, memoryview]:
    """Fills all but `scatter` and `factor`, and returns the bytes for those."""
    fields, witnesses = encoding.encode(moments), message.witnesses
    message.n_samples, message.half_life = fields["n_samples"], options.forgetting or 0
    message.total_weight, message.squared_weight = fields["total_weight"], fields["squared_weight"]
    message.mean.extend(fields["mean"].tolist())
    message.mean_remainder.extend(fields["mean_remainder"].tolist())
    write_matrix(witnesses.recent, fields["recent"], pb.DATA_TYPE_FLOAT64)
    write_matrix(witnesses.sample, fields["sample"], pb.DATA_TYPE_FLOAT64)
    witnesses.recent_weights.extend(fields["recent_weights"].tolist())
    witnesses.sample_keys.extend(fields["sample_keys"].tolist())
    if _sends_factor(moments):
        return _bytes_of(encoding.lower_triangle(moments.scatter)), _bytes_of(fields["scatter"])
    return _bytes_of(fields["scatter"]), memoryview(b"")


def scatter_bytes(moments: Moments) -> int:
    """Those of `scatter` and `factor` together."""
    size = 8 * math.prod(encoding.scatter_shape(moments.n_samples, moments.n_features)[1])
    return size + (encoding.encode(moments)["scatter"].size * 8 if _sends_factor(moments) else 0)


def _sends_factor(moments: Moments) -> bool:
    """Whether `scatter` has to be the matrix, which would lose what these moments know."""
    takes_factor, _ = encoding.scatter_shape(moments.n_samples, moments.n_features)
    return encoding.is_factored(moments) and not takes_factor


def _bytes_of(array: Array) -> memoryview:
    return np.ascontiguousarray(array, "<f8").ravel().view(np.uint8).data


class MomentsReader:
    """Takes a Moments message, and then the bytes of its scatter as they arrive."""

    def __init__(self, message: pb.Moments) -> None:
        n_features = len(message.mean)
        check_width(n_features)
        check_state(message.n_samples, n_features)
        if message.n_samples == 0 or len(message.mean_remainder) not in (0, n_features):
            raise invalid_moments(
                "they need at least one row, and no mean_remainder or one per column"
            )
        self.half_life = None if message.half_life in (0, np.inf) else message.half_life
        self._message, self._received = message, 0
        self._is_factored, shape = encoding.scatter_shape(message.n_samples, n_features)
        # Pages are only taken as bytes arrive to fill them.
        self._scatter = np.empty(shape, "<f8")
        self._factor = bytearray()
        # Encoded, decoded, and a copy to check.
        self.nbytes = self._scatter.nbytes + 2 * state_bytes(message.n_samples, n_features)

    def extend(self, data: bytes, factor: bytes) -> Moments | None:
        """Take more bytes, and return the moments, unchecked, once the scatter is complete."""
        width = len(self._message.mean)
        most = 0 if self._is_factored else 8 * width * most_factor_rows(width)
        if len(self._factor) + len(factor) > most:
            raise invalid_moments(f"the factor has more than {most:,} bytes")
        self._factor += factor
        end = self._received + len(data)
        if end > self._scatter.nbytes:
            raise self.wrong_length(len(data))
        self._scatter.ravel().view(np.uint8)[self._received : end] = np.frombuffer(data, np.uint8)
        self._received = end
        if end < self._scatter.nbytes:
            return None
        return self._with_factor() if self._factor else encoding.decode_moments(self._fields())

    def wrong_length(self, extra: int) -> InvalidArgumentError:
        return invalid_moments(
            f"the scatter needs {self._scatter.nbytes:,} bytes; got {self._received + extra:,}"
        )

    @np.errstate(all="ignore")
    def _with_factor(self) -> Moments:
        width = len(self._message.mean)
        if len(self._factor) % (8 * width):
            raise invalid_moments(f"the factor must be whole rows of {8 * width:,} bytes")
        factor = {"is_factored": True, "scatter": np.frombuffer(self._factor, "<f8")}
        moments = encoding.decode_moments(self._fields() | factor)
        squares = encoding.diagonal_of(self._scatter, width)
        if not np.allclose(moments.scatter.diagonal(), squares, 1e-9, SMALLEST_SQUARES):
            raise invalid_moments("the factor is not one of the scatter matrix")
        return moments

    def _fields(self) -> dict[str, Any]:
        message, witnesses = self._message, self._message.witnesses
        count, weight, width = message.n_samples, message.total_weight, len(message.mean)
        return {
            "n_samples": count,
            "total_weight": weight,
            "squared_weight": message.squared_weight or weight * (weight / count),
            "mean": read_vector(message.mean),
            "mean_remainder": read_vector(message.mean_remainder or [0] * width),
            "is_factored": self._is_factored,
            "scatter": self._scatter,
            "recent": _read_rows(witnesses.recent, width),
            "recent_weights": read_vector(witnesses.recent_weights),
            "sample": _read_rows(witnesses.sample, width),
            "sample_keys": read_vector(witnesses.sample_keys),
        }


def _read_rows(message: pb.Matrix, width: int) -> Array:
    if message.rows and message.columns != width:
        raise invalid_moments(f"their witnesses have {message.columns:,} columns, not {width:,}")
    return np.asarray(read_matrix(message), np.float64) if message.rows else np.empty((0, width))
