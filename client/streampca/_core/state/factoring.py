"""A factor of a Gram matrix AᵀA that is as accurate as a QR factorization of A.

Rounding AᵀA loses the directions in which A is small. A pivoted Cholesky factorization shows which
they are, and a second pass over A measures them again, as in CholeskyQR2 (Fukaya and others, 2014).
That pass takes only the columns that nearly depend on others, so it is cheap when they are few.
"""

from collections.abc import Callable

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Order

EPSILON = float(np.finfo(np.float64).eps)
# Below this, products of deviations have underflowed.
SMALLEST_SQUARES = 1e-280
# A column is dependent if regressing it on the earlier ones magnifies the rounding this much.
_MOST_MAGNIFICATION = 1e4

# Given coefficients C and some columns, and with the residuals E = AC: A[:, columns]ᵀE and EᵀE.
SecondPass = Callable[[Array, Order], tuple[Array, Array]]


def rounding(n_samples: int, n_features: int) -> float:
    """The relative error that summing the rows and eliminating the columns can leave."""
    return 4 * EPSILON * max(64.0, n_features, min(n_samples**0.5, 1e4))


def correlation_of(scatter: Array, roots: Array) -> Array:
    correlation: Array = scatter * (1 / roots)
    correlation *= (1 / roots)[:, None]
    return correlation


def residual_products(rows: Array, coefficients: Array, columns: Order) -> tuple[Array, Array]:
    """The second pass over rows that are at hand."""
    residuals = rows @ coefficients
    # Picking out most of the columns takes longer than multiplying them all.
    if 2 * len(columns) > rows.shape[1]:
        return (residuals.T @ rows).T[columns], residuals.T @ residuals
    return rows[:, columns].T @ residuals, residuals.T @ residuals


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
    scaled = correlation_of(gram, units[order])
    first, pivots = pivoted_cholesky(scaled, rounding(0, width))
    order, rank = order[pivots], len(first)
    # The columns that rounding has swallowed are regressed on the others, but not on each other.
    inverse = np.eye(len(order))
    inverse[:rank] = first
    invert_triangle(inverse)
    is_dependent = np.einsum("ij,ij->j", inverse, inverse)[:rank] > _MOST_MAGNIFICATION
    split = int(np.append(is_dependent, True).argmax())

    factor = first
    if split < len(order):
        # In these units, the dependent columns are (E - independent @ regression[:split]) @ back.
        back = np.eye(len(order) - split)
        back[: rank - split] = first[split:, split:] / first.diagonal()[split:, None]
        regression = inverse[:, split:] / inverse.diagonal()[split:]
        coefficients = np.zeros((width, len(back)))
        coefficients[order] = regression / units[order, None]
        cross, squares = second_pass(coefficients, order[:split])

        overlap = inverse[:split, :split].T @ (cross / units[order[:split], None])
        second, pivots = pivoted_cholesky(squares - overlap.T @ overlap, negligible**2)
        factor = np.zeros((split + len(second), len(order)))
        factor[:split, :split] = independent = first[:split, :split]
        factor[:split, split:] = (overlap - independent @ regression[:split]) @ back
        factor[split:, split:] = second @ back[pivots]

    factor *= units[order]
    if len(order) == width:
        return factor.take(np.argsort(order), axis=1)
    placed = np.zeros((len(factor), width))
    placed[:, order] = factor
    return placed
