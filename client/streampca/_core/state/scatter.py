"""The two forms of a scatter matrix S: the matrix itself, and a factor F with FᵀF = S."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Order


@dataclass(frozen=True, slots=True, eq=False)
class DenseScatter:
    values: Array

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
    """Used while the factor has fewer rows than columns. n complete rows give it n - 1."""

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


def weighted_sum(terms: Sequence[tuple[Scatter, float]]) -> Scatter:
    """In the smaller form. At least one term must be factored."""
    factors = [_scaled(s.values, w**0.5) for s, w in terms if isinstance(s, FactoredScatter)]
    stacked = FactoredScatter(np.concatenate(factors))
    if len(factors) == len(terms) and len(stacked.values) < stacked.values.shape[1]:
        return stacked
    total = stacked.matrix()
    for scatter, weight in terms:
        if isinstance(scatter, DenseScatter):
            total += _scaled(scatter.values, weight)
    return DenseScatter(total)


def _scaled(array: Array, factor: float) -> Array:
    return array if factor == 1 else array * factor


def without_rows(scatter: Scatter) -> Scatter:
    """The same matrix, with a factor turned to its principal axes so that it gives no row away."""
    if isinstance(scatter, DenseScatter):
        return scatter
    rotation = np.linalg.eigh(scatter.values @ scatter.values.T).eigenvectors
    return FactoredScatter(rotation.T[::-1] @ scatter.values)
