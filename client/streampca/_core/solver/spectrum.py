"""The eigenvalues and leading eigenvectors of a scatter matrix, by the cheapest accurate route.

A symmetric eigensolver errs by a rounding of the largest eigenvalue, so it serves while all that is
wanted stands well above that. Otherwise the answer comes from the SVD of a factor of the matrix.
Rank is judged on the correlation scale, where a column's unit makes no difference.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from streampca._core.arrays import Array
from streampca._core.lapack import SymmetricEigen, jacobi_svd, pivoted_cholesky
from streampca._core.options import Components
from streampca._core.solver import lanczos

# A value this share of the largest is right to about 1e-11.
_TRUSTED_SHARE = 1e-5
# With sums of squares this close, the matrix itself holds as much rounding as the solver adds.
_EVEN_SCALES = 0.1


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
    roots, tolerance = np.sqrt(squares), _rank_tolerance(n_samples, len(squares))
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
    if values[-1] > 0 if evenly_scaled else _is_trusted(values, count, _TRUSTED_SHARE):
        return _first(values, eigen.leading_vectors(count))
    triangle, order = cholesky()
    factor = np.triu(triangle).take(np.argsort(order), axis=1)
    return _by_svd(factor if standardize else factor * roots, len(factor), wanted)


def correlation_of(scatter: Array, roots: Array) -> Array:
    correlation: Array = scatter * (1 / roots)
    correlation *= (1 / roots)[:, None]
    return correlation


def of_factor(
    factor: Array, squares: Array, standardize: bool, wanted: Components | None
) -> Spectrum:
    """For a factor with fewer rows than columns, through its Gram matrix."""
    if standardize:
        factor = factor / np.sqrt(squares)
    eigen = SymmetricEigen(factor @ factor.T)
    tolerance = _rank_tolerance(*factor.shape)
    rank = len(factor)
    if not _is_clearly_full(eigen, tolerance):
        normalized = factor if standardize else factor / np.sqrt(squares)
        gram = normalized @ normalized.T
        rank = len(pivoted_cholesky(gram, tolerance * gram.diagonal().max())[0])

    values = eigen.values[:rank]
    count = how_many(wanted, values)
    if not _is_trusted(values, count, _TRUSTED_SHARE):
        return _by_svd(factor, rank, wanted)
    vectors = (eigen.leading_vectors(count) / np.sqrt(values[:count, None])) @ factor
    return _first(values, vectors)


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
    if not _is_trusted(values, how_many(wanted, values), _TRUSTED_SHARE**2):
        # Made triangular from the largest column down, it keeps the small entries of vectors too.
        order = np.argsort(-np.einsum("ij,ij->j", factor, factor))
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


def _rank_tolerance(n_samples: int, n_features: int) -> float:
    """The rounding that summing the rows and eliminating the columns leave in a correlation."""
    return 4 * float(np.finfo(np.float64).eps) * max(64.0, n_features, min(n_samples**0.5, 1e4))
