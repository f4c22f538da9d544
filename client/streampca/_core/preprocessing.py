"""A series of batches, checked and lined up with a model's columns, lags and missing policy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array, Floats, Mask
from streampca._core.columns import Columns
from streampca._core.gaps import NO_GAPS, Gaps, count_gaps, has_gaps
from streampca._core.lags import with_lags
from streampca._core.options import Options
from streampca._core.state import Batch

# Lags multiply the width, so a large batch is widened a block at a time.
_BLOCK_BYTES = 4 << 20
_CACHED_BYTES, _FEWEST_ROWS = 128 << 10, 256


@dataclass(slots=True)
class PreparedRows:
    """Rows as wide as the model. They hold NaN for gaps, and for earlier rows that do not exist."""

    rows: Floats
    weights: Array | None
    gaps: Gaps = NO_GAPS
    # How many rows, from the first, lack some of their earlier rows.
    n_early: int = 0
    skipped: Mask | None = None

    def apply(self, function: Callable[[Floats], Array]) -> Array:
        """One row of results for each row, and NaN for those that are skipped."""
        if self.skipped is None:
            return _in_cache(function, self.rows)
        kept = _in_cache(function, self.rows[~self.skipped])
        result = np.full((len(self.rows), kept.shape[1]), np.nan)
        result[~self.skipped] = kept
        return result


class Preprocessor:
    def __init__(self, options: Options, columns: Columns, history: Array | None = None) -> None:
        self.options, self.columns = options, columns
        # The last rows so far, as many as the lags need, in the model's order.
        self.history = np.empty((0, columns.count)) if history is None else history

    def moved_to(self, options: Options, columns: Columns) -> "Preprocessor":
        """For another revision. The series goes on unless the model's columns or lags changed."""
        goes_on = (options.lags, columns) == (self.options.lags, self.columns)
        return Preprocessor(options, columns, self.history if goes_on else None)

    def blocks(self, batch: Batch) -> Iterator[PreparedRows]:
        """At least one block, even for no rows. Bad values are refused before the first."""
        options = self.options
        order = Columns(batch.rows.shape[1], batch.names).order_for(self.columns)
        batch.may_have_gaps = options.allows_gaps
        batch.check()
        step = max(_FEWEST_ROWS, _BLOCK_BYTES // (8 * options.n_features(self.columns.count)))
        for start in range(0, len(batch.rows) or 1, step):
            part = batch if len(batch.rows) <= step else batch.part(slice(start, start + step))
            part = part.reordered(order)
            block = PreparedRows(part.rows, part.weights, count_gaps(part.rows, options.missing))
            if block.gaps.skipped_rows:
                block.skipped = has_gaps(part.rows)
            if options.lags:
                block.n_early = options.lags - len(self.history)
                block.rows, self.history = with_lags(part.rows, options.lags, self.history)
            yield block


def _in_cache(function: Callable[[Floats], Array], rows: Floats) -> Array:
    """A few rows at a time, whose products stay in the cache and wake none of BLAS's threads."""
    step = max(_FEWEST_ROWS, _CACHED_BYTES // (8 * rows.shape[1]))
    if len(rows) <= step:
        return function(rows)
    return np.concatenate([function(rows[at : at + step]) for at in range(0, len(rows), step)])
