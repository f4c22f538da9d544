"""Moments that can be shared: they hold no training row, and still give the same alarm limits."""

from dataclasses import replace

import numpy as np

from streampca._core.alarms.basis import N_STATISTICS, Basis, alarm_basis
from streampca._core.alarms.calibration import MIN_ROWS, Calibration, calibrate
from streampca._core.alarms.outliers import continued, trimmed_moments
from streampca._core.alarms.slow_sensors import slow_covariance_factor
from streampca._core.alarms.tails import Tail
from streampca._core.arrays import Array
from streampca._core.limits import MAX_VALUE
from streampca._core.options import Options
from streampca._core.state import Moments, scatter
from streampca._core.state.calibration_rows import (
    CalibrationRows,
    SavedCalibration,
    recent_capacity,
)

# Far above what calibrating gives.
_MOST_TAILS, _MOST_POINTS = 64, 1 << 14


def row_estimates(moments: Moments, options: Options) -> tuple[Moments | None, Array]:
    """The trimmed moments and the slow sensors' factor, as saved or else from the rows."""
    kept = moments.calibration_rows
    trimmed = None if kept.in_force else trimmed_moments(moments, options)
    if not trimmed and kept.saved and kept.saved.trimmed:
        trimmed = continued(kept.saved.trimmed, moments, options)
    if saved := kept.in_force:
        return trimmed, saved.slow_factor
    return trimmed, slow_covariance_factor(moments, options, trimmed)


def calibration_of(
    moments: Moments, options: Options, basis: Basis, slow: Array, trimmed: Moments | None
) -> Calibration:
    saved = moments.calibration_rows.in_force
    return _decode(saved.tails) if saved else calibrate(moments, options, basis, slow, trimmed)


def needs_calibrating(moments: Moments) -> bool:
    """Whether its rows bear on its limits, so that `without_rows` has to calibrate them."""
    kept = moments.calibration_rows
    can_score = moments.effective_rows >= MIN_ROWS - 1e-6 and moments.total_weight > 1 + 1e-6
    is_settled = kept.in_force and not kept.in_force.trimmed
    return can_score and bool(len(kept.recent)) and not (is_settled or np.isnan(moments.mean).any())


def without_rows(moments: Moments, options: Options, *, keep_limits: bool = True) -> Moments:
    saved = moments.calibration_rows.in_force
    if keep_limits and needs_calibrating(moments):
        trimmed, slow = row_estimates(moments, options)
        basis = alarm_basis(moments, options, slow, trimmed)
        tails = _encode(calibration_of(moments, options, basis, slow, trimmed))
        n_rows = saved.n_rows if saved else len(moments.calibration_rows.current(options)[0])
        trimmed = trimmed and without_rows(trimmed, options, keep_limits=False)
        saved = SavedCalibration(n_rows, slow, tails, trimmed)
    return replace(
        moments,
        scatter=scatter.without_rows(moments.scatter),
        calibration_rows=replace(CalibrationRows.none(moments.n_features), saved=saved),
    )


def is_valid(saved: SavedCalibration) -> bool:
    n_moves, width = saved.slow_factor.shape
    return bool(
        0 < saved.n_rows <= recent_capacity(width)
        and (not saved.trimmed or saved.trimmed.n_samples >= saved.trimmed.total_weight - 1 > 10)
        and (not saved.trimmed or saved.trimmed.effective_rows > 10)
        and n_moves <= width
        and (np.abs(saved.slow_factor) <= 1e20 * MAX_VALUE).all()
        and len(saved.tails) <= _MOST_POINTS
        and np.isfinite(saved.tails).all()
        and np.isin(saved.tails[:, 0], range(_MOST_TAILS)).all()
    )


def _encode(calibration: Calibration) -> Array:
    """A row for each point of each tail: the tail's number, −log of a rate, and the −log p there.

    The number modulo N_STATISTICS says which statistic the tail belongs to.
    """
    points = [
        (order * N_STATISTICS + statistic, *point)
        for statistic, tails in enumerate(calibration)
        for order, tail in enumerate(tails)
        for point in zip(tail.log_rarities, tail.neg_log_ps, strict=True)
    ]
    return np.array(points, np.float64).reshape(-1, 3)


def _decode(points: Array) -> Calibration:
    tails = {int(n): Tail(*points[points[:, 0] == n, 1:].T) for n in np.unique(points[:, 0])}
    return tuple(
        tuple(tail for number, tail in tails.items() if number % N_STATISTICS == statistic)
        for statistic in range(N_STATISTICS)
    )
