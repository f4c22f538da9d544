"""Statistics of the calibration rows under models that have not seen them."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from streampca._core.alarms.basis import DISTANCE, N_STATISTICS, Basis, basis_of
from streampca._core.alarms.outliers import outliers_among, outliers_in_sample
from streampca._core.alarms.row_order import has_sort_key, is_sorted
from streampca._core.alarms.tails import Tail, tail_of
from streampca._core.arrays import Array
from streampca._core.options import Options
from streampca._core.state import DenseScatter, Moments

MIN_ROWS = 20
_FOLDS = 10
_SMALLEST_FOLD = 10
# A sensor with less than this share of its variance outside a block moved only there.
_LONE_SHARE = 0.1

# For each statistic, a tail from the recent rows and one from the sample. They are in units of
# −log p, so they also suit a slightly later basis.
Calibration = tuple[tuple[Tail, ...], ...]


def calibrate(
    moments: Moments, options: Options, basis: Basis, slow: Array, trimmed: Moments | None
) -> Calibration:
    """For the `alarm_basis` of the same arguments."""
    if trimmed is None:
        return _tails(moments, options, basis, slow)
    own, distance = (
        _tails(each, options, basis_of(each, options).widened(slow), slow)
        for each in (moments, trimmed)
    )
    return (*own[:DISTANCE], distance[DISTANCE])


def _tails(moments: Moments, options: Options, basis: Basis, slow: Array) -> Calibration:
    kept = moments.calibration_rows
    is_long = moments.effective_rows > 2 * len(kept.recent)
    # The last rows of a long sorted table are its extremes.
    use_recent = basis.n_resolved and not (is_long and has_sort_key(kept.recent, options))
    evidence = [_held_out(moments, options, basis, slow)] if use_recent else []
    if is_long:
        # Among so many rows, having seen one makes little difference to its statistics.
        evidence.append(basis.statistics(kept.sample[~outliers_in_sample(moments, options)]))
    evidence = [statistics for statistics in evidence if len(statistics) >= MIN_ROWS]
    return tuple(
        tuple(tail_of(null.neg_log_p_at(rows[:, index])) for rows in evidence) if null else ()
        for index, null in enumerate(basis.nulls)
    )


def _held_out(moments: Moments, options: Options, basis: Basis, slow: Array) -> Array:
    """Score each block of the recent rows with the model that lacks that block.

    Blocks are contiguous, because a slow sensor makes a row nearly a copy of its neighbours. A
    sorted table is shuffled first, or a block would be a whole class, or one end of a column.
    """
    rows, weights = moments.calibration_rows.current(options)
    found = [np.empty((0, N_STATISTICS))]
    if len(rows) < MIN_ROWS:
        return found[0]
    is_ordinary = ~outliers_among(rows, options)
    if is_sorted(rows[is_ordinary], options):
        order = np.random.default_rng(0).permutation(len(rows))
        rows, weights, is_ordinary = rows[order], weights[order], is_ordinary[order]
    centred = basis.centred(rows) - moments.mean_remainder
    seen = np.maximum(1 - np.isnan(rows).sum(axis=1, keepdims=True) / rows.shape[1], 0.5)
    whole = replace(moments, scatter=DenseScatter(moments.scatter.matrix()))
    # Blocks of at most a tenth of the model's rows, so a long history needs only one.
    folds = min(_FOLDS, math.ceil(_FOLDS * len(rows) / moments.effective_rows - 1e-9))
    lags = options.lags or 0
    for start, stop in pairwise(np.linspace(0, len(rows), max(folds, 1) + 1).astype(int)):
        # Lagged rows share values with their neighbours, so those go too.
        out = slice(max(start - lags, 0), stop + lags)
        if (rest := _without(whole, centred[out], weights[out])) is None:
            continue
        fold = basis_of(rest, options, like=basis).widened(slow)
        # With fewer rows, the fold's statistics run higher by a known factor.
        nulls = zip(basis.nulls, fold.nulls, strict=True)
        factors = [full.mean / less.mean if full and less else 1.0 for full, less in nulls]
        with np.errstate(over="ignore"):
            statistics = fold.statistics(rows[start:stop]) * factors
            statistics = _as_if_complete(statistics, seen[start:stop], basis)
        found.append(statistics[is_ordinary[start:stop]])
    return np.concatenate(found)


def _as_if_complete(statistics: Array, seen: Array, basis: Basis) -> Array:
    """Imputed values add nothing, so add what keeps a χ² statistic at about the same quantile."""
    means = np.array([null.mean if null else 0.0 for null in basis.nulls])
    whole: Array = statistics + (1 - seen) * np.sqrt(statistics / seen) * np.sqrt(means)
    return whole


@np.errstate(over="ignore", invalid="ignore")
def _without(whole: Moments, centred: Array, weights: Array) -> Moments | None:
    """The moments less some of their rows, or None if too little would be left."""
    weight = whole.total_weight - float(weights.sum())
    squared = whole.squared_weight - float(weights @ weights)
    if weight <= max(2, 1e-6 * whole.total_weight) or not 0 < squared <= weight**2 / _SMALLEST_FOLD:
        return None
    shift = weights @ centred / weight
    weighted = centred * np.sqrt(weights)[:, None]
    scatter = whole.scatter.matrix() - weighted.T @ weighted - np.outer(shift, shift) * weight
    # A sensor that moved only in this block, as at one change of setpoint, must not blind the rest.
    squares = whole.scatter.diagonal()
    lone = np.flatnonzero(scatter.diagonal() < _LONE_SHARE * squares)
    scatter[lone, lone] = squares[lone]
    roots = np.sqrt(squares)
    scatter[roots == 0] = scatter[:, roots == 0] = 0
    # Only calibration rows that were never learned can take away more than there was.
    if not (np.abs(scatter) <= np.outer(2 * roots, roots)).all():
        return None
    return replace(
        whole,
        n_samples=max(whole.n_samples - len(centred), _SMALLEST_FOLD),
        total_weight=weight,
        squared_weight=squared,
        mean=whole.mean - shift,
        scatter=DenseScatter(scatter),
    )
