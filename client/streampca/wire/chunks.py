"""Training data as Chunk messages: rows, or their moments where those are smaller."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError
from streampca.limits import check_state, check_width
from streampca.moments import Accumulator, Array, Batch, Moments
from streampca.moments.plausibility import check_plausible, implausible
from streampca.moments.state import packed_length, unpack_scatter
from streampca.v1 import pca_pb2 as pb
from streampca.wire.matrix import (
    AS_VALUES,
    CHUNK_BYTES,
    data_type_of,
    read_matrix,
    read_vector,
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


class Assembler:
    """Checks the chunks of one batch as they arrive, and sums them up in bounded memory."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.came_as_values = False
        self._accumulator: Accumulator | None = None
        self._unfinished: _UnfinishedMoments | None = None

    def add(self, message: Carrier) -> None:
        has_rows, has_moments = message.HasField("rows"), message.HasField("moments")
        has_more = isinstance(message, pb.Chunk) and message.HasField("more_scatter")
        if has_rows + has_moments + has_more != 1 or (message.weights and not has_rows):
            raise InvalidArgumentError(
                "training data needs either `rows`, with or without `weights`, or `moments`",
                "INVALID_DATA",
            )
        if isinstance(message, pb.Chunk) and has_more:
            self._add_scatter(message.more_scatter)
            return
        self._check_nothing_unfinished()
        if has_moments:
            self._unfinished = _UnfinishedMoments(message.moments)
            self._add_scatter(message.moments.scatter)
            return
        rows = read_matrix(message.rows)
        if self._accumulator is None:
            self.came_as_values = message.rows.data_type == AS_VALUES
        accumulator = self._accumulator_for(rows.shape[1])
        weights = read_vector(message.weights) if message.weights else None
        accumulator.add_rows(Batch(rows, weights, self.names, accumulator.n_samples))

    def finish(self) -> Moments:
        self._check_nothing_unfinished()
        if self._accumulator is None or not self._accumulator.n_samples:
            raise InvalidArgumentError("got no rows; at least one is needed", "NO_ROWS")
        return self._accumulator.take()

    def _accumulator_for(self, n_features: int) -> Accumulator:
        if self._accumulator is None:
            Columns(n_features, self.names).check()
            self._accumulator = Accumulator(n_features)
        Columns(n_features).order_for(Columns(self._accumulator.n_features))
        return self._accumulator

    def _add_scatter(self, data: bytes) -> None:
        if self._unfinished is None:
            raise InvalidArgumentError("`more_scatter` must follow `moments`", "INVALID_DATA")
        if moments := self._unfinished.extend(data):
            self._unfinished = None
            self._accumulator_for(moments.n_features).add(moments)

    def _check_nothing_unfinished(self) -> None:
        if self._unfinished is not None:
            raise self._unfinished.wrong_length(0)


class _UnfinishedMoments:
    def __init__(self, message: pb.Moments) -> None:
        n_features = len(message.mean)
        check_width(n_features)
        check_state(message.n_samples, n_features)
        if message.n_samples == 0 or len(message.mean_remainder) not in (0, n_features):
            raise implausible("they need at least one row, and no mean_remainder or one per column")
        self._message = message
        # Pages are only taken as bytes arrive to fill them.
        self._packed = np.empty(packed_length(message.n_samples, n_features), "<f8")
        self._received = 0

    def extend(self, data: bytes) -> Moments | None:
        """Take more of the scatter, and return the moments once they are complete."""
        end = self._received + len(data)
        if end > self._packed.nbytes:
            raise self.wrong_length(len(data))
        self._packed.view(np.uint8)[self._received : end] = np.frombuffer(data, np.uint8)
        self._received = end
        if end < self._packed.nbytes:
            return None
        message = self._message
        mean = read_vector(message.mean)
        moments = Moments(
            message.n_samples,
            message.total_weight,
            mean,
            read_vector(message.mean_remainder) if message.mean_remainder else np.zeros_like(mean),
            unpack_scatter(self._packed, message.n_samples, len(mean)),
        )
        check_plausible(moments)
        return moments

    def wrong_length(self, extra: int) -> InvalidArgumentError:
        return implausible(
            f"the scatter needs {self._packed.nbytes:,} bytes; got {self._received + extra:,}"
        )
