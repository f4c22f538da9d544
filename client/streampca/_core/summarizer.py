"""From one sender's rows or moments to what the model is to learn from them."""

import numpy as np

from streampca._core.arrays import Mask
from streampca._core.columns import Columns, Names
from streampca._core.em import online
from streampca._core.errors import FailedPreconditionError
from streampca._core.gaps import NO_GAPS, Gaps, has_gaps
from streampca._core.preprocessing import PreparedRows, Preprocessor
from streampca._core.state import Accumulator, Batch, Data, Moments, merge

# EM passes over its rows many times, so this many bytes of them wait to be imputed together.
_MOST_WAITING = 32 << 20
_BATCH_OVERHEAD = 512


class Summarizer:
    """Gathers one batch after another. `prior` is what the model knows, if it imputes."""

    def __init__(self, preprocessor: Preprocessor, prior: Moments | None = None) -> None:
        self.preprocessor, self._options = preprocessor, preprocessor.options
        width = preprocessor.definition.n_features
        self._gathered = Accumulator(width, self._options)
        self._prior = prior or Moments.empty(width) if self._options.missing == "impute" else None
        self._gaps = NO_GAPS
        self._before_batch = preprocessor.history, self._prior
        self._waiting: list[Batch] = []
        self._waiting_bytes = 0
        self._has_revised = False

    @property
    def nbytes(self) -> int:
        return self._gathered.nbytes + self._waiting_bytes

    def add_rows(self, batch: Batch) -> None:
        given = Columns(batch.rows.shape[1], batch.names)
        is_plain = not (self._options.lags or self._options.allows_gaps)
        if is_plain and given.order_for(self.preprocessor.columns) is None:
            self._gathered.add(batch)
            return
        for block in self.preprocessor.blocks(batch):
            self.learn(block)

    def add_moments(self, moments: Moments, names: Names, half_life: float | None) -> None:
        if half_life != (own := self._options.forgetting) or self._options.lags:
            raise FailedPreconditionError(
                f"the model has lags={self._options.lags} and half_life={own}, so it cannot "
                f"take moments summed with half_life={half_life}; send the rows",
                "OPTIONS_CONFLICT",
            )
        order = Columns(moments.n_features, names).order_for(self.preprocessor.columns)
        self._impute_waiting()
        self._add(moments.reordered(order))

    def learn(self, block: PreparedRows, withheld: Mask | None = None) -> None:
        wanted = np.arange(len(block.rows)) >= block.n_early
        gaps = block.gaps
        if self._options.missing == "skip":
            skipped = has_gaps(block.rows) & wanted
            if block.skipped is not None:
                skipped |= block.skipped
            gaps, wanted = Gaps(int(skipped.sum())), wanted & ~skipped
        if withheld is not None:
            wanted &= ~withheld
        self._gaps = self._gaps.plus(gaps)
        batch = Batch(block.rows, block.weights)
        batch = batch if wanted.all() else batch.where(wanted)
        if self._prior is None or not batch.n_samples:
            self._gathered.add(batch)
            return
        self._waiting.append(batch)
        self._waiting_bytes += 8 * batch.rows.size + _BATCH_OVERHEAD
        if self._waiting_bytes >= _MOST_WAITING:
            self._impute_waiting()

    def take(self, *, is_repeat: bool = False) -> tuple[Data, Moments | None, Gaps]:
        """End the batch. One that is known to be a repeat leaves no mark on those that follow.

        If earlier rows were imputed again, the batch comes with the moments of the whole model.
        """
        self._impute_waiting()
        data, revised = self._gathered.take_smaller(), self._prior if self._has_revised else None
        if revised and revised.n_samples == data.n_samples:
            data, revised = revised, None
        self._has_revised = False
        if is_repeat:
            self.preprocessor.history, self._prior = self._before_batch
        self._before_batch = self.preprocessor.history, self._prior
        gaps, self._gaps = self._gaps, NO_GAPS
        return data, revised, gaps

    def _impute_waiting(self) -> None:
        if self._prior is None or not self._waiting:
            return
        batch, self._waiting, self._waiting_bytes = _joined(self._waiting), [], 0
        for part in online.split(self._prior, batch, self._options):
            self._add(*online.learn(self._prior, part, self._options))

    def _add(self, moments: Moments, revised: Moments | None = None) -> None:
        self._gathered.add(moments)
        if self._prior is not None:
            self._prior = revised or merge([self._prior, moments], self._options)
            self._has_revised |= revised is not None


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    rows = np.concatenate([batch.rows for batch in batches], dtype=np.float64)
    if all(batch.weights is None for batch in batches):
        return Batch(rows)
    weights = [np.ones(b.n_samples) if b.weights is None else b.weights for b in batches]
    return Batch(rows, np.concatenate(weights))
