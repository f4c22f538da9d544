"""The law of a weighted sum of squares, on a Gaussian row that the model has not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from streampca.moments import Array

# With fewer degrees of freedom in its denominator, an F has no variance.
MIN_ERROR_DOF = 5
_TABULATED_SURPRISES = np.concatenate([[0.0], np.geomspace(0.25, 30.0, 24)])


@dataclass(frozen=True)
class Law:
    """shift + scale × F(dof, error_dof)."""

    shift: float
    scale: float
    dof: float
    error_dof: float

    @staticmethod
    def of(terms: Array, error_dof: float) -> "Law | None":
        """For Σ terms × χ²(1), or None if that is 0.

        Three moments are matched, which holds where one term dwarfs the rest, and the F allows for
        the variances being estimates.
        """
        if not terms.any():
            return None
        unit = float(terms.max())
        shares = terms / unit
        first, second, third = (
            float(shares.sum()),
            float(shares @ shares),
            float(shares**2 @ shares),
        )
        body = second**2 / third
        scale = unit * body * (error_dof - 2) / error_dof
        return Law(unit * max(first - body, 0), scale, second**3 / third**2, error_dof)

    @staticmethod
    def of_even(terms: Array, error_dof: float) -> "Law | None":
        """For terms that differ only by the error of the variances, which the F allows for."""
        if not terms.any():
            return None
        return Law(0.0, float(terms.sum()) * (error_dof - 2) / error_dof, len(terms), error_dof)

    @property
    def mean(self) -> float:
        return self.shift + self.scale * self.error_dof / (self.error_dof - 2)

    def surprise_at(self, values: Array) -> Array:
        surprises, quantiles = self._table
        found: Array = np.interp(values, quantiles, surprises)
        return found

    def value_at(self, surprise: float) -> float:
        return float(np.interp(surprise, *self._table))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Surprises and the statistic at each, carried on as a straight line."""
        surprises = _TABULATED_SURPRISES
        beta = betaincinv(self.error_dof / 2, self.dof / 2, np.exp(-surprises))
        values = self.shift + self.scale * self.error_dof / self.dof * (1 / beta - 1)
        slope = (values[-1] - values[-2]) / (surprises[-1] - surprises[-2])
        return np.append(surprises, 1e30), np.append(values, slope * 1e30)
