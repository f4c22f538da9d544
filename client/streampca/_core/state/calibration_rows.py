"""A bounded number of the rows behind some moments, on which alarm limits are calibrated.

Moments say nothing of heavy tails or of slow sensors. The most recent rows show both, and an even
sample of all the rows shows the ways of running that the recent ones miss. The components never
depend on either.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from streampca._core.arrays import Array, Floats
from streampca._core.columns import Order
from streampca._core.limits import MAX_MONITORED_FEATURES
from streampca._core.options import Options

if TYPE_CHECKING:
    from streampca._core.state.moments import Moments

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_HALF_LIVES_KEPT = 4


@dataclass(frozen=True, slots=True, eq=False)
class SavedCalibration:
    """What alarms took from `n_rows` calibration rows, kept in their place when a model is shared.

    It applies until the model has as many rows of its own, but `trimmed` is needed for as long as
    the outliers are in the model. `alarms.saving` knows the arrays.
    """

    n_rows: int
    slow_factor: Array
    tails: Array
    # The moments without outliers, if any inflate the model's.
    trimmed: "Moments | None"

    def reordered(self, order: Order) -> "SavedCalibration":
        trimmed = self.trimmed and self.trimmed.reordered(order)
        return SavedCalibration(self.n_rows, self.slow_factor[:, order], self.tails, trimmed)


@dataclass(frozen=True, slots=True, eq=False)
class CalibrationRows:
    """Rows hold NaN where a value was imputed. A sample merges by keeping the lowest keys."""

    recent: Array
    recent_weights: Array
    sample: Array
    sample_keys: Array
    saved: SavedCalibration | None = None

    @staticmethod
    def none(n_features: int) -> "CalibrationRows":
        rows, numbers = np.empty((0, n_features)), np.empty(0)
        return CalibrationRows(rows, numbers, rows, numbers)

    @property
    def nbytes(self) -> int:
        return self.recent.nbytes + self.sample.nbytes

    @property
    def in_force(self) -> SavedCalibration | None:
        return self.saved if self.saved and self.saved.n_rows > len(self.recent) else None

    def current(self, options: Options) -> tuple[Array, Array]:
        """The recent rows that have not faded away, oldest first, and their weights."""
        count = _HALF_LIVES_KEPT * (options.forgetting or len(self.recent)) + 1
        first = len(self.recent) - int(min(count, len(self.recent)))
        return self.recent[first:], self.recent_weights[first:]

    def reordered(self, order: Order) -> "CalibrationRows":
        recent, sample = self.recent.take(order, axis=1), self.sample.take(order, axis=1)
        saved = self.saved and self.saved.reordered(order)
        return CalibrationRows(recent, self.recent_weights, sample, self.sample_keys, saved)


def recent_capacity(n_features: int) -> int:
    """At most 1 MiB of rows."""
    return min(2048, (1 << 17) // n_features) if n_features <= MAX_MONITORED_FEATURES else 0


def sample_capacity(n_features: int) -> int:
    return recent_capacity(n_features) // 4


def choose(rows: Floats, weights: Array | None, options: Options) -> CalibrationRows:
    """Copies of some of these rows. A model that forgets has no use for a sample."""
    n_features = rows.shape[1]
    counted = None if weights is None else np.flatnonzero(weights)
    n_counted = len(rows) if counted is None else len(counted)
    recent = np.arange(max(0, n_counted - recent_capacity(n_features)), n_counted)
    sampled = np.arange(0 if options.forgetting else min(n_counted, sample_capacity(n_features)))
    if len(sampled) < n_counted:
        # Evenly spread, but not periodic, so it cannot lock onto a cycle of the process.
        sampled = (sampled * _GOLDEN_RATIO % 1 * n_counted).astype(np.intp)
    if counted is not None:
        recent, sampled = counted[recent], counted[sampled]
    sample = np.asarray(rows[sampled], np.float64, order="C")
    return CalibrationRows(
        np.asarray(rows[recent], np.float64, order="C"),
        np.ones(len(recent)) if weights is None else weights[recent],
        sample,
        _spread_evenly(sample) * (len(sample) / max(n_counted, 1)),
    )


def join(parts: Sequence[CalibrationRows], decays: Array) -> CalibrationRows:
    """The calibration rows of consecutive parts, each part's weights multiplied by its decay."""
    n_features = parts[0].recent.shape[1]
    room, recent, weights = recent_capacity(n_features), [], []
    for part, decay in zip(parts[::-1], decays[::-1], strict=True):
        first = max(0, len(part.recent) - room)
        recent.append(part.recent[first:])
        weights.append(part.recent_weights[first:] * decay)
        if not (room := room - len(recent[-1])):
            break
    keys = np.concatenate([part.sample_keys for part in parts])
    lowest = keys.argsort()[: sample_capacity(n_features)]
    sample = np.concatenate([part.sample for part in parts])[lowest]
    saved = _still_needed(parts, recent_capacity(n_features) - room, not room and decays.min() < 1)
    return CalibrationRows(
        np.concatenate(recent[::-1]), np.concatenate(weights[::-1]), sample, keys[lowest], saved
    )


def _still_needed(
    parts: Sequence[CalibrationRows], n_recent: int, has_faded: bool
) -> SavedCalibration | None:
    if not (candidates := [part.saved for part in parts if part.saved]):
        return None
    saved = max(candidates, key=lambda each: each.n_rows)
    if len(candidates) > 1:
        # One copy's ordinary rows say nothing of another's, which would all look like faults.
        saved = replace(saved, trimmed=None)
    return saved if saved.n_rows > n_recent or (saved.trimmed and not has_faded) else None


def _spread_evenly(rows: Array) -> Array:
    """A number in [0, 1] for each row, from its bits through SplitMix64's mixer."""
    keys = rows.view(np.uint64).sum(axis=1) + np.arange(len(rows), dtype=np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    spread: Array = keys / 2.0**64
    return spread
