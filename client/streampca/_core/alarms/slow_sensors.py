"""Room for sensors that are too slow to have shown their range.

A temperature that wanders gives hundreds of rows but only one or two independent values, so its
variance is far too small and its mean is no centre. Such a sensor is allowed to go further, along
with the sensors whose steps follow its own. All other directions stay as sensitive as they were.
"""

import numpy as np

from streampca._core.alarms.outliers import outliers_among
from streampca._core.alarms.row_order import is_sorted
from streampca._core.arrays import Array
from streampca._core.options import Options
from streampca._core.state import Moments

_BLOCKS = 20
# With m independent values, fewer than _ENOUGH, the slow variance is added (_ENOUGH / m)² - 1
# times, up to _MOST_GAIN. For a random walk that covers about twice the span of the rows.
_ENOUGH, _MOST_GAIN = 6.0, 100.0
# A sensor follows another if the t statistic of the regression of their steps passes this.
_FOLLOWS = 3.0
# What is left of a sensor below this share of its variance is rounding.
_EXPLAINED = 1e-9


def slow_covariance_factor(moments: Moments, options: Options, trimmed: Moments | None) -> Array:
    """Rows M, often none, such that MᵀM is the covariance to allow for beyond the model's."""
    n_copies = 1 + (options.lags or 0)
    n_sensors = moments.n_features // n_copies
    rows = moments.calibration_rows.current(options)[0][:, :n_sensors]
    if len(rows) < 2 * _BLOCKS:
        return np.empty((0, moments.n_features))
    if trimmed:
        rows = np.where(outliers_among(rows, options)[:, None], np.nan, rows)
    levels = _block_means(rows, moments.mean[:n_sensors])
    units = np.abs(levels).max(axis=0)
    levels /= np.where(units > 0, units, 1)
    # A model that is longer than its recent rows has seen as many more values.
    spans = max(1.0, moments.effective_rows / len(rows))
    moves = _moves(levels, spans)
    if not len(moves) or is_sorted(rows, options):
        return np.empty((0, moments.n_features))
    # A caller may make up calibration rows far outside the moments, so the size is capped.
    deviations = np.sqrt(moments.scatter.diagonal()[:n_sensors] / moments.total_weight)
    return np.tile(moves * np.minimum(units, _BLOCKS * deviations), n_copies)


def _block_means(rows: Array, mean: Array) -> Array:
    """Centred means of consecutive blocks, in which fast noise has averaged out."""
    length = len(rows) // _BLOCKS
    blocks = (rows[-length * _BLOCKS :] - mean).reshape(_BLOCKS, length, -1)
    means: Array = np.ones(length) @ blocks / length
    if np.isnan(means).any():
        means = np.nansum(blocks, axis=1) / np.maximum((~np.isnan(blocks)).sum(axis=1), 1)
    means -= means[0]
    means -= means.mean(axis=0)
    return means


def _moves(levels: Array, spans: float) -> Array:
    """Take the slowest sensor out of those that follow it, and repeat while any is too slow."""
    moves = []
    for _ in range(levels.shape[1]):
        variances = np.square(levels).mean(axis=0)
        counts = spans * _independent_values(levels, variances)
        slowest = int(counts.argmin())
        if counts[slowest] >= _ENOUGH:
            break
        gain = min((_ENOUGH / counts[slowest]) ** 2 - 1, _MOST_GAIN)
        slopes = _slopes(levels, slowest)
        moves.append(slopes * np.sqrt(gain * variances[slowest]))
        levels = levels - np.outer(levels[:, slowest], slopes)
    return np.reshape(moves, (len(moves), levels.shape[1]))


def _independent_values(levels: Array, variances: Array) -> Array:
    """B (1 - r) / (1 + r), with the autocorrelation r of the B blocks from von Neumann's ratio."""
    steps = np.square(np.diff(levels, axis=0)).sum(axis=0) / _BLOCKS
    ratios = np.where(variances > _EXPLAINED, steps / np.maximum(variances, _EXPLAINED), 2.0)
    counts: Array = _BLOCKS * ratios / (4 - ratios)
    return counts


def _slopes(levels: Array, leader: int) -> Array:
    """How far each sensor moves with the leader, or 0 if that may be chance.

    Any two wandering series seem related, so it is their steps that are compared.
    """
    steps = np.diff(levels, axis=0)
    steps -= steps.mean(axis=0)
    squares, products = np.square(steps).sum(axis=0), steps[:, leader] @ steps
    slopes: Array = products / max(squares[leader], _EXPLAINED**2)
    explained = slopes * products
    slopes[explained * (len(steps) - 2) <= _FOLLOWS**2 * (squares - explained)] = 0
    slopes[leader] = 1
    return slopes
