"""A basis with its calibration: all that scoring a row needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from streampca._core.alarms.basis import Basis, alarm_basis
from streampca._core.alarms.calibration import MIN_ROWS, Calibration
from streampca._core.alarms.saving import calibration_of, row_estimates
from streampca._core.errors import FailedPreconditionError
from streampca._core.limits import check_monitored_width
from streampca._core.options import Options
from streampca._core.solver.decomposition import check_enough_rows
from streampca._core.state import Moments
from streampca._core.state.calibration_rows import recent_capacity

# A model that learns as it scores gets a new basis when this share of its weight is new.
_REFRESH_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Detector:
    basis: Basis
    calibration: Calibration
    effective_rows: float
    n_samples: int
    # The counts of rows at which the basis, and the calibration, are due to be made again.
    refresh_at: int
    recalibrate_at: int

    @cached_property
    def limits(self) -> Callable[[float], tuple[float, ...]]:
        """The limit of each statistic at a false-alarm rate."""
        nulls, calibration = self.basis.nulls, self.calibration

        def limit(index: int, rate: float) -> float:
            if (null := nulls[index]) is None:
                # Only directions without variance count, and each may move by its tiny spread.
                return float(self.basis.weights[: len(self.basis.mean), index].sum())
            tails = (tail.neg_log_p_at(rate) for tail in calibration[index])
            return null.value_at(max([-np.log(rate), *tails]))

        return lru_cache(8)(lambda rate: tuple(limit(index, rate) for index in range(len(nulls))))


def detector_of(moments: Moments, options: Options, earlier: Detector | None = None) -> Detector:
    """With an `earlier` detector of the same model, its calibration is kept until that is due."""
    check_can_score(moments)
    trimmed, slow = row_estimates(moments, options)
    basis, count = alarm_basis(moments, options, slow, trimmed), moments.n_samples
    if earlier and count < earlier.recalibrate_at:
        calibration, recalibrate_at = earlier.calibration, earlier.recalibrate_at
    else:
        calibration = calibration_of(moments, options, basis, slow, trimmed)
        recalibrate_at = count + min(count, recent_capacity(moments.n_features))
    refresh_at = count + max(1, int(_REFRESH_SHARE * min(count, moments.total_weight)))
    return Detector(basis, calibration, moments.effective_rows, count, refresh_at, recalibrate_at)


def check_can_score(moments: Moments) -> None:
    check_monitored_width(moments.n_features, "monitoring")
    if moments.effective_rows < MIN_ROWS - 1e-6:
        raise FailedPreconditionError(
            f"monitoring needs the weight of {MIN_ROWS} rows, and the model has that of "
            f"{moments.effective_rows:.3g}; give it more rows, or a longer half-life",
            "TOO_FEW_ROWS",
        )
    check_enough_rows(moments)
