"""The principal axes of the columns that vary."""

from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array
from streampca._core.options import Components
from streampca._core.solver import spectrum
from streampca._core.state import Moments
from streampca._core.state.factoring import EPSILON, SMALLEST_SQUARES
from streampca._core.state.scatter import DenseScatter, FactoredScatter


@dataclass(frozen=True, slots=True)
class Axes:
    # Of every column, and 0 for one that is constant.
    deviations: Array
    # The wanted axes that have variance, largest first, as rows over the columns that vary.
    variances: Array
    vectors: Array
    rank: int
    discarded_variance: float


def principal_axes(moments: Moments, wanted: Components | None, standardize: bool) -> Axes:
    squares, divisor = moments.scatter.diagonal(), moments.total_weight - 1
    # A spread below the resolution of a column's own values is rounding, or has faded away.
    resolution = moments.total_weight * (EPSILON * moments.mean) ** 2
    varies = squares > np.maximum(resolution, SMALLEST_SQUARES)
    deviations = np.sqrt(np.where(varies, squares, 0) / divisor)
    if not varies.any():
        return Axes(deviations, np.empty(0), np.empty((0, 0)), 0, 0.0)

    match moments.scatter if varies.all() else moments.scatter.select(np.flatnonzero(varies)):
        case FactoredScatter(factor):
            found = spectrum.of_factor(
                factor, squares[varies], resolution[varies], moments.n_samples, standardize, wanted
            )
        case DenseScatter(matrix):
            found = spectrum.of_scatter(matrix, moments.n_samples, standardize, wanted)
    divisor = 1 if standardize else divisor
    return Axes(deviations, found.values / divisor, found.vectors, found.rank, found.rest / divisor)


def completed(vectors: Array, count: int) -> Array:
    """Orthonormal rows, followed by more until there are `count`."""
    known, width = vectors.shape
    if known >= count:
        return vectors[:count]
    rows = np.concatenate([vectors, np.zeros((count - known, width))])
    # Householder QR passes over a zero column, and so leaves a new direction in its place.
    rows[known:] = np.linalg.qr(rows.T).Q.T[known:]
    return rows
