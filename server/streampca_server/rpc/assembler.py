"""The chunks of one batch, checked and passed on as they arrive."""

from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import Gaps
from streampca._core.state import Batch
from streampca._core.state.validation import check_moments
from streampca._wire.chunks import DataMessage
from streampca._wire.matrix import AS_VALUES, read_matrix, read_vector
from streampca._wire.moments import MomentsReader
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
        self._unfinished: MomentsReader | None = None
        # The total so far, because any chunk may set off a merge of those before it.
        self._work = 0

    async def add(self, message: DataMessage) -> None:
        await self._add(message)
        # What the batch holds so far, or is sure to need.
        hold("upload", self._builder.nbytes + (self._unfinished.nbytes if self._unfinished else 0))

    async def _add(self, message: DataMessage) -> None:
        has_rows, has_moments = message.HasField("rows"), message.HasField("moments")
        has_more = isinstance(message, pb.Chunk) and message.HasField("more_scatter")
        if has_rows + has_moments + has_more != 1 or (message.weights and not has_rows):
            raise InvalidArgumentError(
                "training data needs either `rows`, with or without `weights`, or `moments`",
                "INVALID_DATA",
            )
        if isinstance(message, pb.Chunk) and has_more:
            await self._add_scatter(message.more_scatter, message.more_factor)
            return
        if isinstance(message, pb.Chunk) and message.more_factor:
            raise InvalidArgumentError("`more_factor` must go with `more_scatter`", "INVALID_DATA")
        self._check_nothing_unfinished()
        if has_moments:
            self._unfinished = MomentsReader(message.moments)
            width = len(message.moments.mean)
            self._work += min(message.moments.n_samples, width) * width * (width + 64)
            await self._add_scatter(message.moments.scatter, message.moments.factor)
            return
        rows = read_matrix(message.rows)
        weights = read_vector(message.weights) if message.weights else None
        batch = Batch(rows, weights, self._builder.header.names, self._n_rows)
        summarizer = self._builder.summarizer(rows.shape[1])
        if not self._n_rows:
            self.came_as_values = message.rows.data_type == AS_VALUES
        self._n_rows += len(rows)
        self._work += work_to_learn(batch, summarizer.preprocessor.options)
        await compute(self._work, lambda: summarizer.add_rows(batch))

    async def finish(self, key: IdempotencyKey | None) -> tuple[Update, Gaps]:
        self._check_nothing_unfinished()
        if not self._n_rows:
            raise InvalidArgumentError("got no rows; at least one is needed", "NO_ROWS")
        return await compute(self._work, lambda: self._builder.take(key))

    async def _add_scatter(self, data: bytes, factor: bytes) -> None:
        await compute(self._work, lambda: self._read_scatter(data, factor))

    def _read_scatter(self, data: bytes, factor: bytes) -> None:
        if (unfinished := self._unfinished) is None:
            raise InvalidArgumentError("`more_scatter` must follow `moments`", "INVALID_DATA")
        if moments := unfinished.extend(data, factor):
            check_moments(moments)
            summarizer = self._builder.summarizer(moments.n_features)
            summarizer.add_moments(moments, self._builder.header.names, unfinished.half_life)
            self._unfinished, self._n_rows = None, self._n_rows + moments.n_samples

    def _check_nothing_unfinished(self) -> None:
        if self._unfinished is not None:
            raise self._unfinished.wrong_length(0)
