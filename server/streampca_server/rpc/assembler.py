"""Training data from the chunks of one batch."""

import numpy as np

from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError
from streampca.limits import check_state, check_width
from streampca.moments import Accumulator, Batch, Moments
from streampca.moments.state import packed_length, unpack_scatter
from streampca.v1 import pca_pb2 as pb
from streampca.wire.chunks import Carrier
from streampca.wire.matrix import AS_VALUES, read_matrix, read_vector
from streampca_server.numerics.plausibility import check_plausible, implausible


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
