"""A series of batches, checked and matched to a model's columns, lags and missing policy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streampca._core.arrays import Array, Floats, Mask
from streampca._core.blocks import block_rows, spans
from streampca._core.columns import Columns
from streampca._core.definition import Definition
from streampca._core.gaps import NO_GAPS, Gaps, count_gaps, has_gaps
from streampca._core.state import Batch

# Lags multiply the width, so a large batch is widened a block at a time.
_WIDENED_BYTES = 4 << 20


class SeriesState(NamedTuple):
    """What is kept of a series of rows between its batches."""

    name: str
    # The last rows, as many as the lags need.
    history: Array
    # Kept for monitoring. Learning only carries it along.
    recent_alarms: Array


@dataclass(slots=True)
class PreparedRows:
    """Rows as wide as the model. They hold NaN for gaps, and for earlier rows that do not exist."""

    rows: Floats
    weights: Array | None
    gaps: Gaps = NO_GAPS
    # How many rows, from the first, lack some of their earlier rows.
    n_early: int = 0
    skipped: Mask | None = None

    def apply(self, function: Callable[[Floats], Floats]) -> Floats:
        """One row of results for each row, and NaN for those that are skipped."""
        if self.skipped is None:
            return function(self.rows)
        kept = function(self.rows[~self.skipped])
        result = np.full((len(self.rows), kept.shape[1]), np.nan)
        result[~self.skipped] = kept
        return result


class Preprocessor:
    def __init__(self, definition: Definition, history: Array | None = None) -> None:
        self.definition = definition
        self.options, self.columns = definition.options, definition.columns
        # The last rows so far, as many as the lags need, in the model's order.
        self.history = np.empty((0, self.columns.count)) if history is None else history

    def moved_to(self, definition: Definition) -> "Preprocessor":
        """For another revision. The series goes on unless the model's columns or lags changed."""
        goes_on = (definition.options.lags, definition.columns) == (self.options.lags, self.columns)
        return Preprocessor(definition, self.history if goes_on else None)

    def blocks(self, batch: Batch) -> Iterator[PreparedRows]:
        """At least one block, even for no rows. Bad values are refused before the first."""
        options = self.options
        order = Columns(batch.rows.shape[1], batch.names).order_for(self.columns)
        batch.may_have_gaps = options.allows_gaps
        batch.check()
        step = block_rows(self.definition.n_features, _WIDENED_BYTES)
        for span in spans(len(batch.rows), step):
            part = (batch if len(batch.rows) <= step else batch.part(span)).reordered(order)
            block = PreparedRows(part.rows, part.weights, count_gaps(part.rows, options.missing))
            if block.gaps.skipped_rows:
                block.skipped = has_gaps(part.rows)
            if options.lags:
                block.n_early = options.lags - len(self.history)
                block.rows, self.history = with_lags(part.rows, options.lags, self.history)
            yield block


def with_lags(rows: Floats, lags: int, history: Array) -> tuple[Array, Array]:
    """[x(t), x(t-1), ...] for each row, NaN where the history runs out, and the next history.

    >>> with_lags(np.array([[3.0], [4.0]]), 2, np.array([[2.0]]))[0]
    array([[ 3.,  2., nan],
           [ 4.,  3.,  2.]])
    """
    absent = np.full((lags - len(history), rows.shape[1]), np.nan)
    padded = np.concatenate([absent, history, rows])
    lagged = np.hstack([padded[lags - lag : len(padded) - lag] for lag in range(lags + 1)])
    return lagged, padded[len(absent) :][-lags:].copy()
