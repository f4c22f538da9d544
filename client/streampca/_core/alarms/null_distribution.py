"""The distribution of a weighted sum of squares, on a Gaussian row that the model has not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from streampca._core.arrays import Array

# With fewer degrees of freedom in its denominator, an F has no variance.
MIN_ERROR_DOF = 5
_TABULATED_NEG_LOG_PS = np.concatenate([[0.0], np.geomspace(0.25, 30.0, 24)])


@dataclass(frozen=True)
class NullDistribution:
    """shift + scale × F(dof, error_dof)."""

    shift: float
    scale: float
    dof: float
    error_dof: float

    @staticmethod
    def of(terms: Array, error_dof: float) -> "NullDistribution | None":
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
        return NullDistribution(unit * max(first - body, 0), scale, second**3 / third**2, error_dof)

    @staticmethod
    def of_even(terms: Array, error_dof: float) -> "NullDistribution | None":
        """For terms that differ only by the error of the variances, which the F allows for."""
        if not terms.any():
            return None
        return NullDistribution(
            0.0, float(terms.sum()) * (error_dof - 2) / error_dof, len(terms), error_dof
        )

    @property
    def mean(self) -> float:
        return self.shift + self.scale * self.error_dof / (self.error_dof - 2)

    def neg_log_p_at(self, values: Array) -> Array:
        neg_log_ps, quantiles = self._table
        found: Array = np.interp(values, quantiles, neg_log_ps)
        return found

    def value_at(self, neg_log_p: float) -> float:
        return float(np.interp(neg_log_p, *self._table))

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Values of −log p and the statistic at each, extended by a straight line."""
        neg_log_ps = _TABULATED_NEG_LOG_PS
        beta = betaincinv(self.error_dof / 2, self.dof / 2, np.exp(-neg_log_ps))
        values = self.shift + self.scale * self.error_dof / self.dof * (1 / beta - 1)
        slope = (values[-1] - values[-2]) / (neg_log_ps[-1] - neg_log_ps[-2])
        return np.append(neg_log_ps, 1e30), np.append(values, slope * 1e30)
