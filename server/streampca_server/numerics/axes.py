"""The principal axes of the columns that vary, and how many of them an option keeps."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streampca.moments import Array, Moments
from streampca.options import Components
from streampca_server.numerics import spectrum

# Below this, products of deviations have underflowed.
_SMALLEST_SQUARES = 1e-280


@dataclass(frozen=True, slots=True)
class Axes:
    # Of every column, and 0 for one that is constant.
    deviations: Array
    # As many as the rank, largest first.
    variances: Array
    # The wanted axes that have variance, as rows over the columns that vary.
    vectors: Array


def principal_axes(moments: Moments, wanted: Components | None, standardize: bool) -> Axes:
    squares, divisor = moments.sums_of_squares(), moments.total_weight - 1
    # A spread below the resolution of a column's own values is rounding, or has faded away.
    resolution = moments.total_weight * (np.finfo(np.float64).eps * moments.mean) ** 2
    varies = squares > np.maximum(resolution, _SMALLEST_SQUARES)
    deviations = np.sqrt(np.where(varies, squares, 0) / divisor)
    if not varies.any():
        return Axes(deviations, np.empty(0), np.empty((0, 0)))

    scatter, count = moments.scatter, partial(how_many, wanted)
    if not varies.all():
        scatter = (scatter if moments.is_factored else scatter[varies]).compress(varies, axis=1)
    if moments.is_factored:
        found = spectrum.of_factor(scatter, squares[varies], standardize, count)
    else:
        found = spectrum.of_scatter(scatter, moments.n_samples, standardize, count)
    return Axes(deviations, found.values if standardize else found.values / divisor, found.vectors)


def how_many(wanted: Components | None, variances: Array) -> int:
    """How many of the components that have variance are kept."""
    if isinstance(wanted, int):
        return min(wanted, len(variances))
    if isinstance(wanted, float) and wanted < 1:
        cumulative = np.cumsum(np.maximum(variances, 0))
        return int(np.searchsorted(cumulative / cumulative[-1], wanted, side="right")) + 1
    return len(variances)


def completed(vectors: Array, count: int) -> Array:
    """Orthonormal rows, followed by more until there are `count`."""
    known, width = vectors.shape
    if known >= count:
        return vectors[:count]
    rows = np.concatenate([vectors, np.zeros((count - known, width))])
    # Householder QR passes over a zero column, and so leaves a new direction in its place.
    rows[known:] = np.linalg.qr(rows.T).Q.T[known:]
    return rows
