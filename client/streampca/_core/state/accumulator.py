"""Moments of many batches of any size, in bounded memory and at the speed of one large batch."""

import numpy as np

from streampca._core.arrays import Array
from streampca._core.limits import check_state, check_width
from streampca._core.options import DEFAULTS, Options
from streampca._core.state.batch import Batch
from streampca._core.state.calibration_rows import recent_capacity
from streampca._core.state.merging import merge
from streampca._core.state.moments import Moments
from streampca._core.state.scatter import most_factor_rows
from streampca._core.state.summary import summarize

# What is known of some rows, in either form.
Data = Batch | Moments

_SMALLEST_BUFFER, _LARGEST_BUFFER = 8 << 20, 64 << 20
_LONGEST_BUFFER = 1 << 15
_MERGE_BYTES = 4 << 20
_PART_OVERHEAD = 1024


def rows_are_smaller(n_samples: int, n_features: int) -> bool:
    """Whether rows take no more room than their moments and calibration rows would."""
    return n_samples <= max(
        most_factor_rows(n_features), n_features // 2 + recent_capacity(n_features)
    )


class Accumulator:
    """Copies small batches into a buffer, summarizes large ones, and merges now and then.

    A batch that is refused leaves no trace, and an interruption loses no rows: Python raises
    KeyboardInterrupt at calls and loops, so each change is worked out first and then assigned with
    neither in between. Not safe to share between threads.
    """

    def __init__(self, n_features: int, options: Options = DEFAULTS) -> None:
        check_width(n_features)
        self.n_features, self.n_samples = n_features, 0
        self._options = options
        # Enough rows to make the d × d work of each summary small beside the n × d × d. Rows too
        # wide for that are better factored as they come.
        row_bytes = 8 * n_features
        wanted = max(_SMALLEST_BUFFER, min(16 * n_features * row_bytes, _LARGEST_BUFFER))
        size = wanted if recent_capacity(n_features) else 1 << 20
        self._capacity = min(size // row_bytes, _LONGEST_BUFFER)
        self._buffer: Array = np.empty((0, n_features))
        self._weights: Array | None = None
        self._buffered = 0
        self._parts: list[Moments] = []
        self._unmerged_bytes = 0

    @property
    def nbytes(self) -> int:
        merged = self._parts[0].nbytes if self._parts else 0
        return 8 * self._buffered * self.n_features + merged + self._unmerged_bytes

    def is_quick(self, n_rows: int) -> bool:
        """Whether adding this many rows only copies them."""
        return 2 * n_rows <= self._capacity and self._buffered + n_rows <= self._capacity

    def add(self, data: Data) -> None:
        if isinstance(data, Batch) and 2 * len(data.rows) <= self._capacity:
            self._copy(data)
            return
        check_state(self.n_samples + data.n_samples, self.n_features)
        moments = summarize(data, self._options) if isinstance(data, Batch) else data
        self._empty_buffer()
        self._keep(moments)
        self.n_samples += moments.n_samples

    def take(self) -> Moments:
        """The moments of everything added. Leaves this empty."""
        moments = self._moments()
        self.clear()
        return moments

    def take_smaller(self) -> Data:
        data = self.smaller()
        self.clear()
        return data

    def smaller(self) -> Data:
        """The moments, or the rows themselves if they are at hand and are the smaller form."""
        if rows_are_smaller(self._buffered, self.n_features):
            return self.rows_or_moments()
        return self._moments()

    def rows_or_moments(self) -> Data:
        """A copy of the rows, or their moments if some have already been summarized."""
        if self._parts:
            return self._moments()
        batch = self._buffered_rows()
        return Batch(batch.rows.copy(), batch.weights)

    def clear(self) -> None:
        self._parts, self._unmerged_bytes, self.n_samples = [], 0, 0
        self._buffered, self._weights = 0, None

    def _moments(self) -> Moments:
        self._empty_buffer()
        return merge(self._parts or [Moments.empty(self.n_features)], self._options)

    def _copy(self, batch: Batch) -> None:
        n_rows = len(batch.rows)
        check_state(self.n_samples + n_rows, self.n_features)
        batch.check()
        if self._buffered + n_rows > len(self._buffer):
            self._make_room(n_rows)
        start, stop = self._buffered, self._buffered + n_rows
        self._buffer[start:stop] = batch.rows
        if batch.weights is not None:
            if self._weights is None:
                self._weights = np.ones(self._capacity)
            self._weights[start:stop] = batch.weights
        self._buffered = stop
        self.n_samples += n_rows

    def _make_room(self, n_rows: int) -> None:
        if self._buffered + n_rows > self._capacity:
            self._empty_buffer()
        if (needed := self._buffered + n_rows) > len(self._buffer):
            size = min(max(needed, 16 * len(self._buffer)), self._capacity)
            larger = np.empty((size, self.n_features))
            larger[: self._buffered] = self._buffer[: self._buffered]
            self._buffer = larger

    def _buffered_rows(self) -> Batch:
        weights = None if self._weights is None else self._weights[: self._buffered].copy()
        return Batch(self._buffer[: self._buffered], weights)

    def _empty_buffer(self) -> None:
        if self._buffered:
            self._keep(summarize(self._buffered_rows(), self._options))
            self._buffered, self._weights = 0, None

    def _keep(self, moments: Moments) -> None:
        unmerged_bytes = self._unmerged_bytes + moments.nbytes + _PART_OVERHEAD
        # Merging factors saves no memory, so it waits until a d × d matrix is the smaller form.
        if unmerged_bytes > _MERGE_BYTES + 8 * self.n_features**2:
            self._parts, self._unmerged_bytes = [merge([*self._parts, moments], self._options)], 0
        else:
            self._parts += [moments]
            self._unmerged_bytes = unmerged_bytes
