"""Missing values given the observed ones, under a Gaussian with a model's moments.

With P the precision, m a row's missing columns and o the others, the missing values have the mean
-inv(P[m, m]) P[m, o] x[o] and the covariance inv(P[m, m]).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streampca._core.arrays import Array, Floats, Mask
from streampca._core.columns import Order
from streampca._core.state import Moments

_BLOCK_CELLS = 1 << 20
# Lets the correlation matrix of exactly related columns be inverted.
_LEAST_RIDGE = 1e-10


class GapGroup(NamedTuple):
    """Rows with equally many gaps, whose blocks of the precision are inverted together."""

    rows: Order
    # The missing columns of each distinct pattern, and which of those each row has.
    columns: Order
    pattern: Order

    def cells(self, width: int) -> Order:
        """Where each pattern's block lies in a flattened square matrix."""
        return self.columns[:, :, None] * width + self.columns[:, None, :]


def gap_groups(gaps: Mask) -> Iterator[GapGroup]:
    counts, width = gaps.sum(axis=1), gaps.shape[1]
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        group = np.flatnonzero(counts == count)
        is_new = np.ones(len(group), np.bool_)
        if len(group) > 1:
            bits = np.packbits(gaps[group], axis=1)
            order = np.lexsort(bits.T)
            group, bits = group[order], bits[order]
            is_new[1:] = (bits[1:] != bits[:-1]).any(axis=1)
        step = max(1, _BLOCK_CELLS // int(count) ** 2)
        is_new[::step] = True
        for start in range(0, len(group), step):
            rows, firsts = group[start : start + step], is_new[start : start + step]
            columns = np.flatnonzero(gaps[rows[firsts]]).reshape(-1, count) % width
            yield GapGroup(rows, columns, firsts.cumsum() - 1)


def precision_of(moments: Moments, observed: Array | None = None) -> tuple[Array, Array, Array]:
    """The inverse of the correlation matrix with a ridge, and each column's standard deviation.

    Last comes the part of the ridge that is not noise, and so is no part of a gap's variance.
    `observed` is the share of the rows that hold each column, or 0 if it is to have no ridge.
    """
    scatter, width = moments.scatter.matrix(), moments.n_features
    roots = np.sqrt(scatter.diagonal())
    units = np.where(roots > 0, roots, 1.0)
    correlation = scatter / units / units[:, None]
    n_rows = max(moments.effective_rows, 1)
    shares = np.ones(width) if observed is None else observed
    noise = _noise(correlation, shares, n_rows)
    # A column with few values needs the ridge on the others, which it is regressed on. And few rows
    # hold all their noise in few directions: with less, each would explain its own imputed values.
    ridge = (shares > 0) * noise.max() * max(1, 2 * width / n_rows)
    np.fill_diagonal(correlation, 1 + _LEAST_RIDGE + ridge)
    deviations = roots / np.sqrt(moments.total_weight or 1)
    return np.asarray(np.linalg.inv(correlation), np.float64), deviations, ridge - noise


def _noise(correlation: Array, shares: Array, n_rows: float) -> Array:
    """n values pin down about n / 2 directions. The variance of the others counts as noise."""
    resolved, width = (shares * n_rows - 1) / 2, len(shares)
    if not ((shares > 0) & (resolved < width)).any():
        return np.zeros(width)
    tails = np.maximum(np.linalg.eigvalsh(correlation), 0).cumsum()[::-1] / width
    noise: Array = shares * np.interp(resolved, np.arange(width + 1), np.append(tails, 0))
    return noise


def balance(precision: Array) -> tuple[Array, Array]:
    """The precision with a unit diagonal, so that any block can be inverted, and its scales."""
    units = np.sqrt(precision.diagonal())
    balanced = precision / units / units[:, None]
    np.fill_diagonal(balanced, 1 + 1e-14)
    return balanced, units


def filled(centred: Floats, precision: Array) -> Array:
    """Centred rows with each NaN replaced by its conditional mean."""
    gaps = np.isnan(centred)
    balanced, units = balance(precision)
    result = np.where(gaps, 0.0, centred)
    for group in gap_groups(gaps):
        columns = group.columns[group.pattern]
        blocks = balanced.ravel()[group.cells(len(units))][group.pattern]
        pull = np.take_along_axis((result[group.rows] * units) @ balanced, columns, axis=1)
        shift = np.linalg.solve(blocks, pull[..., None])[..., 0]
        result[group.rows[:, None], columns] = -shift / units[columns]
    return result


def filled_in_units(precision: Array, deviations: Array, centred: Floats) -> Floats:
    """As `filled`, for a precision on the correlation scale and rows in their own units."""
    if not (gaps := np.isnan(centred)).any():
        return centred
    standard = filled(centred / np.where(deviations > 0, deviations, np.inf), precision)
    return np.where(gaps, standard * deviations, centred)
