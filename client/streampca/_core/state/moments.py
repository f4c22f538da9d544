"""The state of a model: the count, mean and centred scatter of its rows.

Invariants:
- Everything is float64 and centred. No sum of uncentred products is ever formed.
- A column in which no value has been seen yet has a NaN mean. Only imputing makes one.
- The arrays are never changed once they are in a Moments.
"""

from dataclasses import dataclass, replace

import numpy as np

from streampca._core.arrays import Array
from streampca._core.columns import Order
from streampca._core.errors import InvalidArgumentError
from streampca._core.state.calibration_rows import CalibrationRows
from streampca._core.state.scatter import DenseScatter, FactoredScatter, Scatter


@dataclass(frozen=True, slots=True, eq=False)
class Moments:
    n_samples: int
    total_weight: float
    squared_weight: float
    mean: Array
    # What rounding took from the mean. Without it, each merge of rows near 1.7e9 would add an
    # error of 1e-7 to the difference of the means.
    mean_remainder: Array
    scatter: Scatter
    calibration_rows: CalibrationRows

    @staticmethod
    def empty(n_features: int) -> "Moments":
        zeros, no_rows = np.zeros(n_features), FactoredScatter(np.empty((0, n_features)))
        return Moments(0, 0.0, 0.0, zeros, zeros, no_rows, CalibrationRows.none(n_features))

    @property
    def effective_rows(self) -> float:
        """How many equal rows would give means as steady as these weighted ones do (Kish)."""
        return self.total_weight**2 / self.squared_weight if self.squared_weight else 0.0

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def nbytes(self) -> int:
        return self.scatter.values.nbytes + 2 * self.mean.nbytes + self.calibration_rows.nbytes

    def scaled(self, factor: float) -> "Moments":
        """With every row's weight multiplied by `factor`, and the scatter as a matrix."""
        kept = self.calibration_rows
        return replace(
            self,
            total_weight=self.total_weight * factor,
            squared_weight=self.squared_weight * factor**2,
            scatter=DenseScatter(self.scatter.matrix() * factor),
            calibration_rows=replace(kept, recent_weights=kept.recent_weights * factor),
        )

    def reordered(self, order: Order | None) -> "Moments":
        if order is None:
            return self
        return replace(
            self,
            mean=self.mean[order],
            mean_remainder=self.mean_remainder[order],
            scatter=self.scatter.select(order),
            calibration_rows=self.calibration_rows.reordered(order),
        )


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def invalid_moments(fault: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"the moments cannot come from real rows: {fault}", "INVALID_MOMENTS"
    )
