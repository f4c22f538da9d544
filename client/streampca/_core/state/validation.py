"""Checks that moments from a sender could have come from rows that we would accept."""

import numpy as np

from streampca._core.arrays import Array
from streampca._core.lapack import is_positive_definite
from streampca._core.limits import MAX_VALUE, MAX_WEIGHT
from streampca._core.state import Moments
from streampca._core.state.calibration_rows import recent_capacity, sample_capacity
from streampca._core.state.factoring import correlation_of
from streampca._core.state.moments import invalid_moments
from streampca._core.state.scatter import DenseScatter

# Far above the rounding of an honest sum on the correlation scale.
_SLACK = 1e-9


@np.errstate(all="ignore")
def check_moments(moments: Moments) -> None:
    weight, size = moments.total_weight, np.abs(moments.mean)
    if not 0 <= weight <= 2 * MAX_WEIGHT * moments.n_samples:
        raise invalid_moments(f"total_weight is {weight}; a row weighs from 0 to {MAX_WEIGHT:g}")
    most = (1 + _SLACK) * weight**2
    if (
        not weight**2 / moments.n_samples
        <= (1 + _SLACK) * moments.squared_weight
        <= (1 + _SLACK) * most
    ):
        raise invalid_moments(
            f"squared_weight is {moments.squared_weight}, for a weight of {weight}"
        )
    _check_calibration_rows(moments)
    if not (size <= MAX_VALUE).all():
        raise invalid_moments(f"the mean must be finite and at most {MAX_VALUE:g} in size")
    if not (np.abs(moments.mean_remainder) <= np.spacing(size)).all():
        raise invalid_moments("mean_remainder must be within the rounding of the mean")
    squares = (scatter := moments.scatter).diagonal()
    if not ((squares >= 0) & (squares <= 2 * weight * MAX_VALUE**2)).all():
        raise invalid_moments(f"each variance must be from 0 to {MAX_VALUE**2:g}")
    if isinstance(scatter, DenseScatter) and not _is_semidefinite(scatter.values, squares):
        raise invalid_moments("the scatter matrix must be positive semidefinite")


def _check_calibration_rows(moments: Moments) -> None:
    kept, width = moments.calibration_rows, moments.n_features
    for kind, rows, numbers, capacity, largest in (
        ("recent", kept.recent, kept.recent_weights, recent_capacity(width), MAX_WEIGHT),
        ("sample", kept.sample, kept.sample_keys, sample_capacity(width), 1),
    ):
        most = min(capacity, moments.n_samples)
        if not (
            rows.shape == (len(numbers), width)
            and len(rows) <= most
            and ((numbers >= 0) & (numbers <= largest)).all()
            and -MAX_VALUE <= rows.min(initial=0) <= rows.max(initial=0) <= MAX_VALUE
        ):
            raise invalid_moments(
                f"the {kind} calibration rows must be at most {most:,} valid rows of {width:,} "
                f"columns, each with a number from 0 to {largest:g}"
            )


def _is_semidefinite(scatter: Array, squares: Array) -> bool:
    # The floor keeps products that have underflowed from counting as correlations.
    correlation = correlation_of(scatter, np.sqrt(np.maximum(squares, 1e-290)))
    np.fill_diagonal(correlation, 1 + _SLACK)
    return bool(np.isfinite(correlation.sum())) and is_positive_definite(correlation)
