"""Moments of many batches of any size, in bounded memory and at the speed of one large batch."""

import numpy as np

from streampca.limits import check_state, check_width
from streampca.moments.batch import Batch
from streampca.moments.merging import merge
from streampca.moments.state import Array, Moments
from streampca.moments.summary import summarize

_BUFFER_BYTES = 2 << 20
_MERGE_BYTES = 16 << 20
_PART_OVERHEAD = 1024


class Accumulator:
    """Copies small batches into a buffer, summarizes large ones, and merges now and then.

    A batch that is refused leaves no trace. Not safe to share between threads.
    """

    def __init__(self, n_features: int) -> None:
        check_width(n_features)
        self.n_features = n_features
        self.n_samples = 0
        self._capacity = _BUFFER_BYTES // (8 * n_features)
        self._buffer: Array | None = None
        self._weights: Array | None = None
        self._buffered = 0
        self._parts: list[Moments] = []
        self._unmerged_bytes = 0

    def is_quick(self, n_rows: int) -> bool:
        """Whether adding this many rows only copies them."""
        return 2 * n_rows <= self._capacity and self._buffered + n_rows <= self._capacity

    def add_rows(self, batch: Batch) -> None:
        n_rows = len(batch.rows)
        if 2 * n_rows > self._capacity:
            self.add(summarize(batch))
            return
        check_state(self.n_samples + n_rows, self.n_features)
        batch.check()
        if not self.is_quick(n_rows):
            self._empty_buffer()
        if self._buffer is None:
            self._buffer = np.empty((self._capacity, self.n_features))
        span = slice(self._buffered, self._buffered + n_rows)
        self._buffer[span] = batch.rows
        if batch.weights is not None:
            if self._weights is None:
                self._weights = np.ones(self._capacity)
            self._weights[span] = batch.weights
        self._buffered += n_rows
        self.n_samples += n_rows

    def add(self, moments: Moments) -> None:
        check_state(self.n_samples + moments.n_samples, self.n_features)
        self._empty_buffer()
        self._keep(moments)
        self.n_samples += moments.n_samples

    def take(self) -> Moments:
        """The moments of everything added, which must be at least one row. Leaves this empty."""
        self._empty_buffer()
        moments = merge(self._parts)
        self._parts, self._unmerged_bytes, self.n_samples = [], 0, 0
        return moments

    def _empty_buffer(self) -> None:
        if self._buffer is not None and self._buffered:
            weights = None if self._weights is None else self._weights[: self._buffered]
            self._keep(summarize(Batch(self._buffer[: self._buffered], weights)))
            self._buffered, self._weights = 0, None

    def _keep(self, moments: Moments) -> None:
        self._parts.append(moments)
        self._unmerged_bytes += moments.nbytes + _PART_OVERHEAD
        # Merging factors saves no memory, so it waits until a d × d matrix is the smaller form.
        if self._unmerged_bytes > _MERGE_BYTES + 8 * self.n_features**2:
            self._parts, self._unmerged_bytes = [merge(self._parts)], 0
