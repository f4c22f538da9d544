"""From one sender's rows or moments to what the model is to learn from them."""

import numpy as np

from streampca._core.arrays import Mask
from streampca._core.columns import Columns, Names
from streampca._core.errors import FailedPreconditionError
from streampca._core.gaps import NO_GAPS, Gaps, has_gaps
from streampca._core.imputing import expected_moments
from streampca._core.preprocessing import PreparedRows, Preprocessor
from streampca._core.state import Accumulator, Batch, Data, Moments, merge, summarize


class Summarizer:
    """Gathers one batch after another. `prior` is what the model knows, if it imputes."""

    def __init__(self, preprocessor: Preprocessor, prior: Moments | None = None) -> None:
        self.preprocessor, self._options = preprocessor, preprocessor.options
        width = preprocessor.definition.n_features
        self._gathered = Accumulator(width, self._options)
        self._prior = prior or Moments.empty(width) if self._options.missing == "impute" else None
        self._gaps = NO_GAPS
        self._before_batch = preprocessor.history, self._prior

    @property
    def nbytes(self) -> int:
        return self._gathered.nbytes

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
        elif np.isnan(batch.rows.sum()):
            self._add(expected_moments(self._prior, batch, self._options))
        else:
            self._add(summarize(batch, self._options))

    def take(self, *, is_repeat: bool = False) -> tuple[Data, Gaps]:
        """End the batch. One that is known to be a repeat leaves no mark on those that follow."""
        if is_repeat:
            self.preprocessor.history, self._prior = self._before_batch
        self._before_batch = self.preprocessor.history, self._prior
        gaps, self._gaps = self._gaps, NO_GAPS
        return self._gathered.take_smaller(), gaps

    def _add(self, moments: Moments) -> None:
        self._gathered.add(moments)
        if self._prior is not None:
            self._prior = merge([self._prior, moments], self._options)
