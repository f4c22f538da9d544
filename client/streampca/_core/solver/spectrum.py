"""The eigenvalues and leading eigenvectors of a scatter matrix, by the cheapest accurate route.

A symmetric eigensolver errs by a rounding of the largest eigenvalue, so it serves while all that is
wanted stands well above that. Otherwise the answer comes from the SVD of a factor of the matrix.
Rank is judged on the correlation scale, where a column's unit makes no difference.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from streampca._core.arrays import Array
from streampca._core.lapack import (
    SymmetricEigen,
    is_positive_definite,
    jacobi_svd,
    pivoted_cholesky,
)
from streampca._core.options import Components
from streampca._core.solver import lanczos
from streampca._core.state.factoring import correlation_of, factor_of, rounding

# A value this share of the largest is right to about 1e-11.
_TRUSTED_SHARE = 1e-5
# With sums of squares this close, the matrix itself holds about as much rounding as the solver
# adds, down to a smaller share.
_EVEN_SCALES, _TRUSTED_EVEN_SHARE = 0.1, 1e-7
# Only with sums of squares further apart than this is Jacobi's method more accurate than an SVD.
_GRADED_SCALES = 1e-3


@dataclass(frozen=True, slots=True)
class Spectrum:
    """The wanted eigenvalues, largest first, with their eigenvectors as rows."""

    values: Array
    vectors: Array
    rank: int
    # The sum of the other eigenvalues.
    rest: float


def how_many(wanted: Components | None, variances: Array) -> int:
    """How many of the components that have variance are kept."""
    if isinstance(wanted, int):
        return min(wanted, len(variances))
    if isinstance(wanted, float) and wanted < 1:
        cumulative = np.cumsum(np.maximum(variances, 0))
        return int(np.searchsorted(cumulative / cumulative[-1], wanted, side="right")) + 1
    return len(variances)


def of_scatter(
    scatter: Array, n_samples: int, standardize: bool, wanted: Components | None
) -> Spectrum:
    """For a d × d matrix whose columns all vary. Standardizing solves the correlation matrix."""
    squares = scatter.diagonal()
    roots, tolerance = np.sqrt(squares), rounding(n_samples, len(squares))
    matrix = correlation_of(scatter, roots) if standardize else scatter
    cholesky = cache(lambda: pivoted_cholesky(correlation_of(scatter, roots), tolerance))
    if found := _by_iteration(matrix, wanted, lambda: len(cholesky()[0])):
        return found

    eigen = SymmetricEigen(matrix if standardize else matrix.copy())
    values = (
        eigen.values if _is_clearly_full(eigen, tolerance) else eigen.values[: len(cholesky()[0])]
    )
    count = how_many(wanted, values)
    evenly_scaled = standardize or squares.min() >= _EVEN_SCALES * squares.max()
    if _is_trusted(values, count, _TRUSTED_EVEN_SHARE if evenly_scaled else _TRUSTED_SHARE):
        return _first(values, eigen.leading_vectors(count))
    triangle, order = cholesky()
    factor = triangle.take(np.argsort(order), axis=1)
    return _by_svd(factor if standardize else factor * roots, len(factor), wanted)


def of_factor(
    factor: Array,
    squares: Array,
    resolution: Array,
    n_samples: int,
    standardize: bool,
    wanted: Components | None,
) -> Spectrum:
    """For a factor whose columns all vary, through its Gram matrix.

    `resolution` is the sum of squares that rounding the values of each column can account for.
    """
    roots, tolerance = np.sqrt(squares), rounding(n_samples, len(squares))
    noise = np.sqrt(resolution) * (1 + (len(squares) / n_samples) ** 0.5)
    noise = np.clip(noise, tolerance * roots, tolerance**0.5 * roots)
    scaled, is_wide = factor / roots if standardize else factor, len(factor) < len(squares)
    gram = scaled @ scaled.T if is_wide else scaled.T @ scaled

    @cache
    def find_rank() -> int:
        if not is_wide and _is_clearly_above(gram, 0, tolerance):
            return len(gram)
        return min(_rank_of(factor / noise, tolerance), len(gram))

    # For a very wide factor, finding the rank would take longer than the iteration saves.
    found = _by_iteration(gram, wanted, find_rank) if 2 * len(gram) > len(squares) else None
    if found is None:
        eigen = SymmetricEigen(gram.copy())
        values = eigen.values if _is_clearly_full(eigen, tolerance) else eigen.values[: find_rank()]
        count = how_many(wanted, values)
        if not _is_trusted(values, count, _TRUSTED_SHARE):
            return _by_svd(scaled, len(values), wanted)
        found = _first(values, eigen.leading_vectors(count))
    if not is_wide:
        return found
    return replace(found, vectors=(found.vectors / np.sqrt(found.values[:, None])) @ scaled)


def _rank_of(factor: Array, tolerance: float) -> int:
    """The number of singular values above 1, as pivoting reveals it."""
    gram = factor @ factor.T
    if _is_clearly_above(gram, 1, tolerance):
        return len(gram)
    units = np.full(len(gram), gram.diagonal().max() ** 0.5)
    return len(factor_of(gram, units, lambda each: each.products(factor.T), 1 / units[0]))


def _is_clearly_above(gram: Array, least: float, tolerance: float) -> bool:
    """Whether every eigenvalue is above `least` by more than rounding."""
    shifted = gram.copy()
    np.fill_diagonal(shifted, (1 - 10 * tolerance) * gram.diagonal() - least)
    return is_positive_definite(shifted)


def _first(values: Array, vectors: Array) -> Spectrum:
    count = len(vectors)
    return Spectrum(values[:count], vectors, len(values), float(values[count:].sum()))


def _by_iteration(
    matrix: Array, wanted: Components | None, find_rank: Callable[[], int]
) -> Spectrum | None:
    if not (isinstance(wanted, int) and lanczos.is_worthwhile(len(matrix), wanted)):
        return None
    if (pairs := lanczos.leading_pairs(matrix, wanted)) is None:
        return None
    values, vectors = pairs
    rest = float(matrix.trace() - values.sum())
    if not _is_trusted(np.append(values, rest), wanted, _TRUSTED_SHARE):
        return None
    return Spectrum(values, vectors, find_rank(), rest)


def _by_svd(factor: Array, rank: int, wanted: Components | None) -> Spectrum:
    # The transpose is tall and column-major, which is LAPACK's fast case.
    left, singular_values, _ = np.linalg.svd(factor.T, full_matrices=False)
    values, vectors = singular_values[:rank] ** 2, left.T
    # An SVD errs by a rounding of the largest singular value, so it reaches twice as many digits.
    is_trusted = _is_trusted(values, how_many(wanted, values), _TRUSTED_SHARE**2)
    squares = np.einsum("ij,ij->j", factor, factor)
    if not is_trusted and squares.min() < _GRADED_SCALES * squares.max():
        # Made triangular from the largest column down, it keeps the small entries of vectors too.
        order = np.argsort(-squares)
        singular_values, vectors = jacobi_svd(np.linalg.qr(factor[:, order]).R)
        values, vectors = singular_values[:rank] ** 2, vectors[:, np.argsort(order)]
    return _first(values, vectors[: how_many(wanted, values)].copy())


def _is_clearly_full(eigen: SymmetricEigen, tolerance: float) -> bool:
    """Whether the eigenvalues alone show full rank, so that no factorization need judge it."""
    return bool(eigen.values[-1] > 10 * tolerance * eigen.values[0])


def _is_trusted(values: Array, count: int, share: float) -> bool:
    """Whether the kept values, and the sum of the others, stand clear of the solver's error."""
    floor = share * values[0]
    return bool(
        values[count - 1] >= floor and (count == len(values) or values[count:].sum() >= floor)
    )
