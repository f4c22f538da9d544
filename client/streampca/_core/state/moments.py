"""The state of a model: the count, mean and centred scatter of its rows.

Invariants:
- Everything is float64 and centred. No sum of uncentred products is ever formed.
- `scatter` is the symmetric d × d matrix S or, while that is smaller, a factor F with FᵀF = S and
  fewer than d rows. Complete rows give a factor of exactly n - 1 rows.
- A column in which no value has been seen yet has a NaN mean. Only imputing makes one.
- The arrays are never changed once they are in a Moments.
"""

from dataclasses import dataclass, replace

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Order
from streampca._core.state.calibration_rows import CalibrationRows


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    n_samples: int
    total_weight: float
    squared_weight: float
    mean: Array
    # What rounding took from the mean. Without it, each merge of rows near 1.7e9 would add an
    # error of 1e-7 to the difference of the means.
    mean_remainder: Array
    scatter: Array
    calibration_rows: CalibrationRows

    @staticmethod
    def empty(n_features: int) -> "Moments":
        zeros, no_rows = np.zeros(n_features), np.empty((0, n_features))
        return Moments(0, 0.0, 0.0, zeros, zeros, no_rows, CalibrationRows.none(n_features))

    @property
    def effective_rows(self) -> float:
        """How many equal rows would give means as steady as these weighted ones do (Kish)."""
        return self.total_weight**2 / self.squared_weight if self.squared_weight else 0.0

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def is_factored(self) -> bool:
        return len(self.scatter) < self.n_features

    @property
    def nbytes(self) -> int:
        return self.scatter.nbytes + 2 * self.mean.nbytes + self.calibration_rows.nbytes

    def full_scatter(self) -> Array:
        return self.scatter.T @ self.scatter if self.is_factored else self.scatter

    def sums_of_squares(self) -> Array:
        """The diagonal of S."""
        if self.is_factored:
            squares: Array = np.einsum("ij,ij->j", self.scatter, self.scatter)
            return squares
        return self.scatter.diagonal()

    def reordered(self, order: Order | None) -> "Moments":
        if order is None:
            return self
        scatter = self.scatter if self.is_factored else self.scatter[order]
        return replace(
            self,
            mean=self.mean[order],
            mean_remainder=self.mean_remainder[order],
            scatter=scatter.take(order, axis=1),
            calibration_rows=self.calibration_rows.reordered(order),
        )

    def packed_scatter(self) -> Array:
        """The scatter as it is sent and stored: the factor's rows, or the lower triangle's."""
        if self.is_factored:
            return self.scatter.ravel()
        return self.scatter[np.tri(self.n_features, dtype=np.bool_)]


def packed_length(n_samples: int, n_features: int) -> int:
    if n_samples <= n_features:
        return (n_samples - 1) * n_features
    return n_features * (n_features + 1) // 2


def unpack_scatter(packed: Array, n_features: int, *, is_factored: bool) -> Array:
    if is_factored:
        return packed.reshape(-1, n_features)
    scatter = np.empty((n_features, n_features))
    lower = np.tri(n_features, dtype=np.bool_)
    scatter[lower] = scatter.T[lower] = packed
    return scatter


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)
