"""A caller's training data, in whichever form is cheaper to send: rows or their moments."""

from collections.abc import AsyncIterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from streampca.calls.steps import END, Call, Compute, Next
from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError
from streampca.limits import check_state
from streampca.moments import Accumulator, Array, Batch, Moments, summarize
from streampca.tables import Table, holds_batches, read_table
from streampca.wire.chunks import Upload

# Up to this size, summarizing takes less time than a hop to a thread.
QUICK_BYTES = 256 << 10
_QUICK_ROWS = 1000


class Collector:
    """Sums up a series of rows and batches, matching each one's columns to the first's."""

    def __init__(self, names: Names, columns: Columns | None = None) -> None:
        self.columns = columns
        self.n_seen = 0
        self._names = names
        self._accumulator: Accumulator | None = None

    @property
    def n_pending(self) -> int:
        return self._accumulator.n_samples if self._accumulator else 0

    def is_quick(self, table: Table) -> bool:
        return table.rows.nbytes <= QUICK_BYTES and (
            self._accumulator is None or self._accumulator.is_quick(len(table.rows))
        )

    def add(self, table: Table, weights: Array | None) -> None:
        """Take a copy or a summary of the rows, or refuse them and change nothing."""
        rows, columns = table.rows, self.columns
        if not rows.size and (table.is_one_row or not len(rows)):
            return
        given = Columns(rows.shape[1], table.names or self._names)
        if columns is None:
            columns = given
            columns.check()
        elif given.count != columns.count or (given.names and given.names != columns.names):
            order = given.order_for(columns)
            rows = rows if order is None else rows[:, order]
        accumulator = self._accumulator or Accumulator(columns.count)
        accumulator.add_rows(Batch(rows, weights, columns.names, self.n_seen))
        # Named rows set the order for those that follow, even if the model has no names.
        self.columns = given if given.names and not columns.names else columns
        self._accumulator = accumulator
        self.n_seen += len(rows)

    def take(self) -> tuple[Moments, Names]:
        if not (self._accumulator and self.columns and self.n_pending):
            raise _no_rows()
        return self._accumulator.take(), self.columns.names


def prepare(
    data: Any, sample_weight: Any, feature_names: Sequence[str] | None
) -> Call[tuple[Upload, Names]]:
    names, weights = read_names(feature_names), read_weights(sample_weight)
    if holds_batches(data):
        return (yield from _collect(data, weights, names))
    table = yield from read(data)
    n_samples, n_features = table.rows.shape
    if not table.rows.size and (table.is_one_row or not n_samples):
        raise _no_rows()
    batch = Batch(table.rows, weights, table.names or names)
    Columns(n_features, batch.names).check()
    check_state(n_samples, n_features)
    if n_samples <= n_features:
        batch.check_weights()
        return batch, batch.names
    if table.rows.nbytes <= QUICK_BYTES:
        return summarize(batch), batch.names
    return (yield Compute(lambda: summarize(batch))), batch.names


def read(data: Any) -> Call[Table]:
    """Read a table, on a thread if that could mean converting a great deal."""
    if type(data) is np.ndarray and data.dtype.kind == "f":
        return read_table(data)
    shape = (len(data),) if isinstance(data, Sequence) else getattr(data, "shape", ())
    if not shape or shape[0] <= _QUICK_ROWS:
        return read_table(data)
    table: Table = yield Compute(lambda: read_table(data))
    return table


def read_names(feature_names: Sequence[str] | None) -> Names:
    if isinstance(feature_names, str):
        raise InvalidArgumentError(
            "feature_names is one string; give a list of names", "INVALID_FEATURE_NAMES"
        )
    return () if feature_names is None else tuple(map(str, feature_names))


def read_weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.atleast_1d(sample_weight)
    if weights.dtype.kind not in "fiub" or np.ma.is_masked(weights):
        raise InvalidArgumentError(
            f"sample_weight holds {weights.dtype} or masked values; give a number for each row",
            "INVALID_WEIGHT",
        )
    return np.asarray(weights, np.float64)


def _collect(data: Any, weights: Array | None, names: Names) -> Call[tuple[Upload, Names]]:
    source = aiter(data) if isinstance(data, AsyncIterable) else iter(data)
    collector = Collector(names)
    while (item := (yield Next(source))) is not END:
        table = yield from read(item)
        own = None if weights is None else weights[collector.n_seen :][: len(table.rows)]
        if collector.is_quick(table):
            collector.add(table, own)
        else:
            yield Compute(partial(collector.add, table, own))
    if weights is not None and len(weights) != collector.n_seen:
        raise InvalidArgumentError(
            f"got {len(weights):,} weights for {collector.n_seen:,} rows; give one for each row",
            "INVALID_WEIGHT",
        )
    collected: tuple[Upload, Names] = yield Compute(collector.take)
    return collected


def _no_rows() -> InvalidArgumentError:
    return InvalidArgumentError("got no rows; at least one is needed", "NO_ROWS")
