"""The two forms of a scatter matrix S: the matrix itself, and a factor F with FᵀF = S.

The matrix is cheaper to add to, but rounding it squares the condition number. So a sum is held as a
matrix only if it is well conditioned. Its rounding is then small beside its variance in every
direction, and stays small in any later sum, however ill conditioned that is.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Order
from streampca._core.limits import MAX_STATE_BYTES
from streampca._core.state.factoring import (
    EPSILON,
    SMALLEST_SQUARES,
    Regression,
    SecondPass,
    factor_of,
    rounding,
)
from streampca._core.state.threads import one_blas_thread

# With no eigenvalue of the correlation matrix below this, the matrix gives about ten digits of each
# variance. Once it has passed, its diagonal may grow a few times over before it is tested again.
_WELL_CONDITIONED, _GROWTH = 1e-5, 4
# With one below this, a variance may be nothing but rounding.
_SINGULAR = 1e-10
# Far less than counts towards the rank, since many merges may each bring a part of a direction.
_NEGLIGIBLE = 8 * EPSILON
# BLAS factors a narrower matrix on one thread anyway, and a wider one repays its threads.
_ONE_THREAD_WIDTHS = range(64, 1025)


@dataclass(frozen=True, slots=True, eq=False)
class DenseScatter:
    values: Array
    # S - diag(floor) is known to be positive semidefinite. It saves tests, and is not stored.
    floor: Array | float = 0.0

    def matrix(self) -> Array:
        return self.values

    def diagonal(self) -> Array:
        return self.values.diagonal()

    def times(self, vector: Array) -> Array:
        return self.values @ vector

    def select(self, columns: Order) -> "DenseScatter":
        return DenseScatter(self.values[columns].take(columns, axis=1))


@dataclass(frozen=True, slots=True, eq=False)
class FactoredScatter:
    """Has at most `most_factor_rows`. Up to that number, n complete rows give it n - 1."""

    values: Array

    def matrix(self) -> Array:
        return self.values.T @ self.values

    def diagonal(self) -> Array:
        squares: Array = np.einsum("ij,ij->j", self.values, self.values)
        return squares

    def times(self, vector: Array) -> Array:
        return (self.values @ vector) @ self.values

    def select(self, columns: Order) -> "FactoredScatter":
        return FactoredScatter(self.values.take(columns, axis=1))


Scatter = DenseScatter | FactoredScatter
# Scatters, each with its weight.
Terms = Sequence[tuple[Scatter, float]]


def most_factor_rows(n_features: int) -> int:
    """A few more than the columns, since so few rows are rarely well conditioned."""
    return max(n_features, min(n_features + n_features // 8, MAX_STATE_BYTES // (8 * n_features)))


def weighted_sum(terms: Terms) -> Scatter:
    """As a factor if that is short or ill conditioned. At least one term must be factored."""
    stacked, matrices = _by_form(terms)
    if not matrices and len(stacked.values) < most_factor_rows(stacked.values.shape[1]):
        return stacked
    total = _added(stacked, matrices)
    if _is_known_above(total, _WELL_CONDITIONED / _GROWTH):
        return total
    if tested := _well_conditioned(total):
        return tested
    # A singular matrix comes from another sender, or from imputing. In a factor its rounding would
    # pass for variance, unless the other terms dwarf it.
    unseen = rounding(0, len(total.values)) * total.diagonal()
    if any((w * s.diagonal() > unseen).any() and not _is_above(s, _SINGULAR) for s, w in matrices):
        return total

    def second_pass(regression: Regression) -> tuple[Array, Array]:
        cross, squares = regression.products(stacked.values)
        for scatter, weight in matrices:
            more_cross, more_squares = regression.products_from(scatter.values)
            cross += weight * more_cross
            squares += weight * more_squares
        return cross, squares

    return _factored(total, second_pass)


def rounded_sum(terms: Terms) -> DenseScatter:
    """As a matrix, whatever that loses. At least one term must be factored."""
    return _added(*_by_form(terms))


def accurate(rounded: DenseScatter, second_pass: SecondPass) -> Scatter:
    """The matrix if it is well conditioned, and otherwise a factor of the rows behind it."""
    return _well_conditioned(rounded) or _factored(rounded, second_pass)


def _by_form(terms: Terms) -> tuple[FactoredScatter, list[tuple[DenseScatter, float]]]:
    factors = [_scaled(s.values, w**0.5) for s, w in terms if isinstance(s, FactoredScatter)]
    matrices = [(s, w) for s, w in terms if isinstance(s, DenseScatter)]
    return FactoredScatter(np.concatenate(factors)), matrices


def _added(stacked: FactoredScatter, matrices: list[tuple[DenseScatter, float]]) -> DenseScatter:
    total = stacked.matrix()
    for scatter, weight in matrices:
        total += _scaled(scatter.values, weight)
    return DenseScatter(total, sum(scatter.floor * weight for scatter, weight in matrices))


def _well_conditioned(scatter: DenseScatter) -> DenseScatter | None:
    if not _is_above(scatter, _WELL_CONDITIONED):
        return None
    squares = scatter.diagonal()
    return DenseScatter(scatter.values, _WELL_CONDITIONED * squares * (squares > SMALLEST_SQUARES))


def _is_known_above(scatter: DenseScatter, least: float) -> bool:
    return bool((scatter.diagonal() <= scatter.floor / least + SMALLEST_SQUARES).all())


def _is_above(scatter: DenseScatter, least: float) -> bool:
    """Whether the correlation matrix of the columns that vary has no eigenvalue below `least`."""
    squares, shifted = scatter.diagonal(), scatter.values.copy()
    np.fill_diagonal(shifted, np.where(squares > SMALLEST_SQUARES, (1 - least) * squares, 1))
    try:
        # The transpose is the same matrix, in the order that LAPACK wants.
        with one_blas_thread() if len(shifted) in _ONE_THREAD_WIDTHS else nullcontext():
            np.linalg.cholesky(shifted.T)
    except np.linalg.LinAlgError:
        return False
    return True


def _factored(rounded: DenseScatter, second_pass: SecondPass) -> FactoredScatter:
    # Powers of two scale exactly. The columns' norms would round the same way in every merge.
    units = np.ldexp(1.0, np.frexp(np.sqrt(np.abs(rounded.diagonal())))[1])
    return FactoredScatter(factor_of(rounded.values, units, second_pass, _NEGLIGIBLE))


def _scaled(array: Array, factor: float) -> Array:
    return array if factor == 1 else array * factor


def without_rows(scatter: Scatter) -> Scatter:
    """The same matrix, with a factor turned to its principal axes so that it gives no row away."""
    if isinstance(scatter, DenseScatter):
        return scatter
    rotation = np.linalg.eigh(scatter.values @ scatter.values.T).eigenvectors
    return FactoredScatter(rotation.T[::-1] @ scatter.values)
