"""Compares a history with a NumPy model of it.

Every batch was acknowledged with a revision, so the revisions put the batches in order, and that
order fixes the rows of every revision. Nothing here comes from streampca.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from faults.history import Array, History, Read, Write

# Rows are of order 1, so one row more or less in a million moves a mean a thousand times as far.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class _Sums:
    """Plain sums are exact enough for rows near the origin."""

    count: int
    total: Array
    products: Array

    @staticmethod
    def of(rows: Array) -> "_Sums":
        return _Sums(len(rows), rows.sum(axis=0), rows.T @ rows)

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.count + other.count, self.total + other.total, self.products + other.products
        )

    @property
    def mean(self) -> Array:
        return self.total / self.count

    @property
    def covariance(self) -> Array:
        return (self.products - np.outer(self.total, self.mean)) / (self.count - 1)


def violations(history: History) -> Iterator[str]:
    for model_id in sorted({write.model_id for write in history.writes}):
        writes = [write for write in history.writes if write.model_id == model_id]
        reads = [read for read in history.reads if read.model_id == model_id]
        expected: dict[int, _Sums] = {}
        yield from _replay(writes, expected)
        yield from _stale(writes, reads)
        for read in reads:
            where = f"{read.view} of {model_id} at revision {read.revision}"
            if read.revision not in expected:
                yield f"phantom revision: the {where}, which no write was acknowledged with"
            elif not _agrees(read, expected[read.revision]):
                yield f"mixed revisions: the {where} is not that of its rows"


def _replay(writes: Sequence[Write], expected: dict[int, _Sums]) -> Iterator[str]:
    """Fills in `expected`, and checks each acknowledgement on the way."""
    sums: _Sums | None = None
    surplus = 0
    for write in sorted(writes, key=lambda write: write.revision):
        where = f"revision {write.revision} of {write.model_id}"
        if write.revision in expected:
            yield f"revision repeated: {where} was acknowledged for two batches"
        if sums is None or write.replaces:
            sums, surplus = _Sums.of(write.rows), 0
        else:
            sums += _Sums.of(write.rows)
        expected[write.revision] = sums
        # Each miscount is reported where it begins, and not again at every later revision.
        if write.n_samples is not None and (change := write.n_samples - sums.count - surplus):
            kind = "counted twice" if change > 0 else "rows lost"
            yield f"{kind}: {where} has {write.n_samples} rows, and {sums.count} were sent"
            surplus += change


def _stale(writes: Sequence[Write], reads: Sequence[Read]) -> Iterator[str]:
    """No read may fall behind what had been acknowledged, or read, before it began."""
    events: list[Write | Read] = [*writes, *reads]
    events.sort(key=lambda event: event.ended)
    times = [event.ended for event in events]
    newest = [0, *accumulate((event.revision for event in events), max)]
    for read in reads:
        if read.revision < (due := newest[bisect_left(times, read.began)]):
            yield f"stale read: revision {read.revision} of {read.model_id} came after {due}"


def _agrees(read: Read, sums: _Sums) -> bool:
    if read.view == "covariance":
        return _near(read.values[0], sums.covariance)
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(sums.covariance))
    if read.view == "scores":
        assert read.probe is not None
        return _near_but_for_signs(read.values[0], (read.probe - sums.mean) @ axes)
    return (
        _near(read.values[0], sums.mean)
        and _near(read.values[1], variances)
        and _near_but_for_signs(read.values[2].T, axes)
    )


def _near(got: Array, expected: Array) -> bool:
    return got.shape == expected.shape and np.allclose(got, expected, rtol=0, atol=_TOLERANCE)


def _near_but_for_signs(got: Array, expected: Array) -> bool:
    """Each column may point either way, but all of it the same way."""
    return got.shape == expected.shape and _near(
        got * np.sign((got * expected).sum(axis=0)), expected
    )
