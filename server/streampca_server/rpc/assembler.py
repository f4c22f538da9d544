"""The chunks of one batch, checked and passed on as they arrive."""

import numpy as np

from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import Gaps
from streampca._core.limits import check_state, check_width, state_bytes
from streampca._core.state import Batch, Moments
from streampca._core.state.calibration_rows import CalibrationRows
from streampca._core.state.moments import packed_length, unpack_scatter
from streampca._core.state.validation import check_moments, invalid_moments
from streampca._wire.chunks import Carrier
from streampca._wire.matrix import AS_VALUES, read_matrix, read_vector
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.update_builder import UpdateBuilder
from streampca_server.registry.updates import Update
from streampca_server.rpc.admission import hold
from streampca_server.rpc.offload import compute, work_to_learn


class BatchAssembler:
    def __init__(self, builder: UpdateBuilder) -> None:
        self.came_as_values = False
        self._builder = builder
        self._n_rows = 0
        self._unfinished: _UnfinishedMoments | None = None
        # The total so far, because any chunk may set off a merge of those before it.
        self._work = 0

    async def add(self, message: Carrier) -> None:
        await self._add(message)
        # What the batch holds so far, or is sure to need.
        hold("upload", self._builder.nbytes + (self._unfinished.nbytes if self._unfinished else 0))

    async def _add(self, message: Carrier) -> None:
        has_rows, has_moments = message.HasField("rows"), message.HasField("moments")
        has_more = isinstance(message, pb.Chunk) and message.HasField("more_scatter")
        if has_rows + has_moments + has_more != 1 or (message.weights and not has_rows):
            raise InvalidArgumentError(
                "training data needs either `rows`, with or without `weights`, or `moments`",
                "INVALID_DATA",
            )
        if isinstance(message, pb.Chunk) and has_more:
            await compute(self._work, lambda: self._add_scatter(message.more_scatter))
            return
        self._check_nothing_unfinished()
        if has_moments:
            self._unfinished = _UnfinishedMoments(message.moments)
            width = len(message.moments.mean)
            self._work += min(message.moments.n_samples, width) * width * (width + 64)
            await compute(self._work, lambda: self._add_scatter(message.moments.scatter))
            return
        rows = read_matrix(message.rows)
        weights = read_vector(message.weights) if message.weights else None
        batch = Batch(rows, weights, self._builder.sender.names, self._n_rows)
        feed = self._builder.student(rows.shape[1]).feed
        if not self._n_rows:
            self.came_as_values = message.rows.data_type == AS_VALUES
        self._n_rows += len(rows)
        self._work += work_to_learn(batch, feed.preprocessor.options)
        await compute(self._work, lambda: feed.add_rows(batch))

    async def finish(self, key: IdempotencyKey | None) -> tuple[Update, Gaps]:
        self._check_nothing_unfinished()
        if not self._n_rows:
            raise InvalidArgumentError("got no rows; at least one is needed", "NO_ROWS")
        return await compute(self._work, lambda: self._builder.take(key))

    def _add_scatter(self, data: bytes) -> None:
        if (unfinished := self._unfinished) is None:
            raise InvalidArgumentError("`more_scatter` must follow `moments`", "INVALID_DATA")
        if moments := unfinished.extend(data):
            feed = self._builder.student(moments.n_features).feed
            feed.add_moments(moments, self._builder.sender.names, unfinished.half_life)
            self._unfinished, self._n_rows = None, self._n_rows + moments.n_samples

    def _check_nothing_unfinished(self) -> None:
        if self._unfinished is not None:
            raise self._unfinished.wrong_length(0)


class _UnfinishedMoments:
    def __init__(self, message: pb.Moments) -> None:
        n_features = len(message.mean)
        check_width(n_features)
        check_state(message.n_samples, n_features)
        if message.n_samples == 0 or len(message.mean_remainder) not in (0, n_features):
            raise invalid_moments(
                "they need at least one row, and no mean_remainder or one per column"
            )
        self.half_life = None if message.half_life in (0, np.inf) else message.half_life
        self._message = message
        # Pages are only taken as bytes arrive to fill them.
        self._packed = np.empty(packed_length(message.n_samples, n_features), "<f8")
        self._received = 0
        # Packed, unpacked, and a copy to check.
        self.nbytes = self._packed.nbytes + 2 * state_bytes(message.n_samples, n_features)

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
        count, weight, mean = message.n_samples, message.total_weight, read_vector(message.mean)
        moments = Moments(
            count,
            weight,
            message.squared_weight or weight * (weight / count),
            mean,
            read_vector(message.mean_remainder) if message.mean_remainder else np.zeros_like(mean),
            unpack_scatter(self._packed, len(mean), is_factored=count <= len(mean)),
            _read_witnesses(message.witnesses, len(mean)),
        )
        check_moments(moments)
        return moments

    def wrong_length(self, extra: int) -> InvalidArgumentError:
        return invalid_moments(
            f"the scatter needs {self._packed.nbytes:,} bytes; got {self._received + extra:,}"
        )


def _read_witnesses(message: pb.Witnesses, n_features: int) -> CalibrationRows:
    recent, sample = (
        np.asarray(read_matrix(rows), np.float64) if rows.rows else np.empty((0, n_features))
        for rows in (message.recent, message.sample)
    )
    weights, keys = read_vector(message.recent_weights), read_vector(message.sample_keys)
    return CalibrationRows(recent, weights, sample, keys)
