"""Whether rows are a sorted table, whose order says nothing of the rows to come, or a time series.

Both have columns that change slowly from row to row. In a table, either one column only rises or
only falls, or the means jump between groups of rows, and otherwise each row is independent.
"""

from collections import deque
from itertools import pairwise

import numpy as np

from streampca._core.alarms.outliers import robust_scores
from streampca._core.arrays import Array, Mask
from streampca._core.options import Options

_FEWEST_ROWS = 16
# A column is monotone if this share of its steps go one way, which allows for a sort within groups.
_ONE_WAY, _FEWEST_STEPS = 0.9, 4
# A clock or a counter has this share of its steps like the one before. Sorted values have a third.
_EVEN = 0.8
# A series turns at under this share of its steps, as AR(1) does from 0.35, and not by chance: it is
# this many standard errors short of independent rows.
_SMOOTH_TURNS, _CHANCE = 0.61, 3.0
_SMALLEST_GROUP, _MOST_GROUPS = 2, 64
# In median deviations. Values are clipped here, or a heavy tail would pass for a small group.
_FARTHEST = 8.0
# A drift is predicted by a moving average over one of these shares of the rows, and accounts for
# at least this share of its column's variance.
_WINDOWS, _DRIFT_SHARE = (0.02, 0.04, 0.08), 0.5
# If this share of the columns jump, a drift must win by this many times the price of a jump.
_MANY_COLUMNS, _MARGIN = 0.3, 1.5


def is_sorted(rows: Array, options: Options) -> bool:
    """Whether the rows are sorted by one of their columns, or by a class."""
    return has_sort_key(rows, options) or (_may_be_table(rows, options) and _is_grouped(rows))


def has_sort_key(rows: Array, options: Options) -> bool:
    """Whether the rows are sorted by one of their columns."""
    if not _may_be_table(rows, options):
        return False
    steps = np.nan_to_num(np.diff(rows, axis=0))
    is_monotone = _is_monotone(steps)
    if not is_monotone.any():
        return False
    sizes = np.abs(steps[:, is_monotone])
    larger, smaller = np.maximum(sizes[1:], sizes[:-1]), np.minimum(sizes[1:], sizes[:-1])
    keys = sizes[:, (2 * smaller > larger).sum(axis=0) < _EVEN * (larger > 0).sum(axis=0)]
    # Ties may be sorted by a second column.
    is_monotone |= _is_monotone(steps[(keys == 0).all(axis=1)])
    return bool(keys.size) and not _is_smooth(steps[:, ~is_monotone])


def _may_be_table(rows: Array, options: Options) -> bool:
    """Lags and a half-life say that the order is time."""
    return not (options.lags or options.forgetting) and len(rows) >= _FEWEST_ROWS


def _is_monotone(steps: Array) -> Mask:
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    found: Mask = np.maximum(rises, falls) >= np.maximum(_ONE_WAY * (rises + falls), _FEWEST_STEPS)
    return found


def _is_smooth(steps: Array) -> bool:
    """The turning point test: independent values change direction at two steps in three."""
    turns = np.sign(steps[1:]) * np.sign(steps[:-1])
    counts, turned = (np.abs(turns) > 0).sum(axis=1), (turns < 0).sum(axis=1)
    # Summing each row first allows for correlated columns. Neighbouring turns cancel a fifth.
    shortfalls = 2 / 3 * counts - turned
    error = np.sqrt(0.8 * shortfalls @ shortfalls)
    return bool(turned.sum() < _SMOOTH_TURNS * counts.sum() and shortfalls.sum() > _CHANCE * error)


def _is_grouped(rows: Array) -> bool:
    """Whether the means jump, and no column is better explained by a gradual change."""
    steps = np.diff(rows, axis=0)
    is_free = ~_is_monotone(steps)
    if _is_smooth(steps[:, is_free]):
        return False
    scores = robust_scores(rows[:, is_free]).clip(-_FARTHEST, _FARTHEST)
    noise = np.square(np.diff(scores, axis=0)).mean(axis=0) / 2
    scores = scores[:, noise > 0] / np.sqrt(noise[noise > 0])
    if not scores.size:
        return False
    scores -= scores.mean(axis=0)
    # About the highest χ² that chance gives a jump, at any row of any column.
    penalty = 2 * np.log(scores.size) + 4
    edges = _group_edges(scores, penalty)
    return len(edges) > 2 and not _drifts(scores, edges, penalty)


def _group_edges(scores: Array, penalty: float) -> list[int]:
    """Sparsified binary segmentation (Cho and Fryzlewicz), for columns with noise of variance 1."""
    edges, pending = [0, len(scores)], deque([(0, len(scores))])
    while pending and len(edges) <= _MOST_GROUPS:
        start, stop = pending.popleft()
        n, sums = stop - start, scores[start:stop].cumsum(axis=0)
        sizes = np.arange(_SMALLEST_GROUP, n - _SMALLEST_GROUP + 1)[:, None]
        gains = (sums[sizes[:, 0] - 1] - sizes / n * sums[-1]) ** 2 * (n / (sizes * (n - sizes)))
        if (totals := np.maximum(gains - penalty, 0).sum(axis=1)).any():
            edges.append(edge := start + _SMALLEST_GROUP + int(totals.argmax()))
            pending += [(start, edge), (edge, stop)]
    return sorted(edges)


def _drifts(scores: Array, edges: list[int], penalty: float) -> bool:
    """Whether, in some column, the rows before a row predict it better than its group's mean."""
    n, sizes = len(scores), np.diff(edges)[:, None]
    means = np.array([scores[start:stop].mean(axis=0) for start, stop in pairwise(edges)])
    within = np.square(scores - np.repeat(means, sizes[:, 0], axis=0)).sum(axis=0) + 1e-9
    # A column pays only for the jumps that it takes part in.
    gains = np.diff(means, axis=0) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1]) * (n / within)
    cost = np.minimum(gains, penalty).sum(axis=0)

    errors = np.min([_forecast_errors(scores, round(share * n) or 1) for share in _WINDOWS], axis=0)
    evidence = n * np.log(within / errors) + cost
    # Noise alone gains 1 at each edge, and seldom 2.
    jumps = cost >= penalty + 2 * (len(gains) - 1)
    # Classes tend to differ in most columns. If few jump, they get no benefit of the doubt.
    if jumps.mean() < _MANY_COLUMNS:
        return bool((evidence[jumps] > 0).any())
    is_large = errors < (1 - _DRIFT_SHARE) * np.square(scores).sum(axis=0)
    return bool((evidence[is_large] > _MARGIN * penalty).any())


def _forecast_errors(scores: Array, window: int) -> Array:
    """Each column's sum of squares after regression on the mean of its last `window` values."""
    sums, later = scores[:-1].cumsum(axis=0), scores[1:]
    sums[window:] -= sums[:-window].copy()
    means = sums / np.minimum(np.arange(1, len(scores)), window)[:, None]
    slopes = (means * later).sum(axis=0) / (np.square(means).sum(axis=0) + 1e-9)
    errors: Array = np.square(later - slopes * means).sum(axis=0) + 1e-9
    return errors
