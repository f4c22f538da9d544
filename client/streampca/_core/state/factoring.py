"""A factor of a Gram matrix AᵀA that is as accurate as a QR factorization of A.

Rounding AᵀA loses the directions in which A is small. A pivoted Cholesky factorization shows which
they are, and a second pass over A measures them again, as in CholeskyQR2 (Fukaya and others, 2014).
That pass takes only the columns that nearly depend on others, so it is cheap when they are few.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array
from streampca._core.blocks import spans
from streampca._core.columns import Order

EPSILON = float(np.finfo(np.float64).eps)
# Below this, products of deviations have underflowed.
SMALLEST_SQUARES = 1e-280
# A column is dependent if regressing it on the earlier ones magnifies the rounding this much.
_MOST_MAGNIFICATION = 1e4
_PANEL = 128


@dataclass(frozen=True, slots=True, eq=False)
class Regression:
    """Of each dependent column on the columns before it."""

    # The columns that vary, with the independent ones first.
    order: Order
    n_independent: int
    # A column for each dependent one, and 0 below its own row. The last may have no row, as
    # rounding has left nothing of them to regress on.
    coefficients: Array

    def residuals(self, rows: Array) -> tuple[Array, Array]:
        """The independent columns of some rows of A, and the residuals of the others."""
        ordered = rows.take(self.order, axis=1)
        split, (rank, count) = self.n_independent, self.coefficients.shape
        residuals = np.empty((len(rows), count))
        # Panels skip most of the zeros.
        for panel in spans(count, _PANEL):
            used = min(split + panel.stop, rank)
            np.matmul(ordered[:, :used], self.coefficients[:used, panel], out=residuals[:, panel])
        residuals[:, rank - split :] += ordered[:, rank:]
        return ordered[:, :split], residuals

    def products(self, rows: Array) -> tuple[Array, Array]:
        """Those of the residuals with the independent columns, and with each other."""
        independent, residuals = self.residuals(rows)
        return independent.T @ residuals, residuals.T @ residuals

    def products_from(self, gram: Array) -> tuple[Array, Array]:
        """The same from the rows' Gram matrix, which must be well conditioned."""
        cross, squares = self.residuals(self.residuals(gram)[1].T)
        return cross.T, squares


# Sums `Regression.products` over all the rows of A.
SecondPass = Callable[[Regression], tuple[Array, Array]]


def rounding(n_samples: int, n_features: int) -> float:
    """The relative error that summing the rows and eliminating the columns can leave."""
    return 4 * EPSILON * max(64.0, n_features, min(n_samples**0.5, 1e4))


def correlation_of(scatter: Array, roots: Array) -> Array:
    correlation: Array = scatter * (1 / roots)
    correlation *= (1 / roots)[:, None]
    return correlation


def factor_of(gram: Array, units: Array, second_pass: SecondPass, negligible: float) -> Array:
    """F with FᵀF = AᵀA, and a row for each direction in which A / units is above `negligible`.

    No unit may be less than the norm of its column, and not all columns may be zero.
    """
    # Imported here because a client with well-conditioned rows should not wait for SciPy.
    from streampca._core.lapack import invert_triangle, pivoted_cholesky

    width = len(gram)
    order = np.flatnonzero(gram.diagonal() > SMALLEST_SQUARES)
    if len(order) < width:
        gram = gram[order].take(order, axis=1)
    first, pivots = pivoted_cholesky(correlation_of(gram, units[order]), rounding(0, width))
    order, rank = order[pivots], len(first)
    units = units[order]
    inverse = first[:, :rank].copy()
    invert_triangle(inverse)
    is_dependent = np.einsum("ij,ij->j", inverse, inverse) > _MOST_MAGNIFICATION
    split = int(np.append(is_dependent, True).argmax())

    factor = first
    if split < len(order):
        diagonal = first.diagonal()[split:]
        coefficients = np.hstack([inverse[:, split:] * diagonal, -inverse @ first[:, rank:]])
        raw = coefficients / units[:rank, None] * units[split:]
        cross, squares = second_pass(Regression(order, split, raw))
        # The residuals are not quite orthogonal to the independent columns.
        overlap = inverse[:split, :split].T @ (cross / units[:split, None] / units[split:])
        squares = correlation_of(squares, units[split:]) - overlap.T @ overlap
        second, pivots = pivoted_cholesky(squares, negligible**2)

        # The factor for the residuals, and from that the one for the dependent columns.
        factor = np.zeros((split + len(second), len(order)))
        factor[:split, :split] = independent = first[:split, :split]
        dependent = factor[:, split:]
        dependent[:split] = overlap - independent @ coefficients[:split]
        dependent[split:] = second.take(np.argsort(pivots), axis=1)
        restored = dependent[:, : rank - split] @ (first[split:, split:] / diagonal[:, None])
        dependent[:, : rank - split] = 0
        dependent += restored

    factor *= units
    if len(order) == width:
        return factor.take(np.argsort(order), axis=1)
    placed = np.zeros((len(factor), width))
    placed[:, order] = factor
    return placed
