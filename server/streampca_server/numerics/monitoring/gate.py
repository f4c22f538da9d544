"""Which rows a model may learn while it scores them.

Withholding every row that alarms would cut off the healthy tail, and shrink the limit step by
step. So only rows far past it are withheld, and all rows while alarms are too frequent for chance.
"""

import numpy as np

from streampca.moments import Array, Mask
from streampca_server.numerics.monitoring.basis import DISTANCE
from streampca_server.numerics.monitoring.monitor import Monitor

_OUTLIER_RATE = 1e-4
# Learning stops while this many of the last _WINDOW rows pass the limit at this rate.
_HOLD_COUNT, _WINDOW, _HOLD_RATE = 10, 100, 0.01
_YOUNG_ROWS, _MATURE_ROWS = 200, 2048


def withheld(
    monitor: Monitor, half_life: float | None, distances: Array, recent_alarms: Array
) -> tuple[Mask, Array]:
    """The rows not to learn, and the next `recent_alarms`: a 0 or 1 for each of the last rows."""
    if _is_young(monitor, half_life):
        return np.zeros(len(distances), np.bool_), recent_alarms
    before = np.zeros(_WINDOW - len(recent_alarms))
    alarms: Array = np.concatenate(
        [before, recent_alarms, distances > monitor.limits(_HOLD_RATE)[DISTANCE]]
    )
    totals = alarms.cumsum()
    on_hold = totals[_WINDOW:] - totals[:-_WINDOW] >= _HOLD_COUNT
    return on_hold | (distances > monitor.limits(_OUTLIER_RATE)[DISTANCE]), alarms[-_WINDOW:]


def _is_young(monitor: Monitor, half_life: float | None) -> bool:
    """A young model learns everything: it cannot yet tell a fault from what it has not met."""
    if monitor.effective_rows < min(_YOUNG_ROWS, 2 * (half_life or _YOUNG_ROWS)):
        return True
    law, tails = monitor.basis.laws[DISTANCE], monitor.calibration[DISTANCE]
    if monitor.n_samples >= _MATURE_ROWS or law is None or not tails:
        return False
    # Slow sensors keep it young for as long as a typical held-out row lies far outside the rest.
    return law.value_at(tails[0].surprise_at(0.5)) >= 1.5 * law.mean
