"""Which rows a model may learn while it scores them.

Withholding every row that alarms would cut off the healthy tail, and shrink the limit step by
step. So only rows far past it are withheld, and all rows while alarms are too frequent for chance.
"""

import numpy as np

from streampca._core.alarms.basis import DISTANCE
from streampca._core.arrays import Array, Mask
from streampca_server.monitoring.detector import Detector

_OUTLIER_RATE = 1e-4
# Learning stops while this many of the last _WINDOW rows pass the limit at this rate.
_HOLD_COUNT, _WINDOW, _HOLD_RATE = 10, 100, 0.01
_YOUNG_ROWS, _MATURE_ROWS = 200, 2048


def withheld(
    detector: Detector, half_life: float | None, distances: Array, recent_alarms: Array
) -> tuple[Mask, Array]:
    """The rows not to learn, and the next `recent_alarms`: a 0 or 1 for each of the last rows."""
    if _is_young(detector, half_life):
        return np.zeros(len(distances), np.bool_), recent_alarms
    before = np.zeros(_WINDOW - len(recent_alarms))
    alarms: Array = np.concatenate(
        [before, recent_alarms, distances > detector.limits(_HOLD_RATE)[DISTANCE]]
    )
    totals = alarms.cumsum()
    on_hold = totals[_WINDOW:] - totals[:-_WINDOW] >= _HOLD_COUNT
    return on_hold | (distances > detector.limits(_OUTLIER_RATE)[DISTANCE]), alarms[-_WINDOW:]


def _is_young(detector: Detector, half_life: float | None) -> bool:
    """A young model learns everything: it cannot yet tell a fault from what it has not met."""
    if detector.effective_rows < min(_YOUNG_ROWS, 2 * (half_life or _YOUNG_ROWS)):
        return True
    null, tails = detector.basis.nulls[DISTANCE], detector.calibration[DISTANCE]
    if detector.n_samples >= _MATURE_ROWS or null is None or not tails:
        return False
    # Slow sensors keep it young for as long as a typical held-out row lies far outside the rest.
    return null.value_at(tails[0].neg_log_p_at(0.5)) >= 1.5 * null.mean
