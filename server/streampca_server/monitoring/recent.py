"""The recent witnesses that still describe the process."""

from streampca._core.arrays import Array
from streampca._core.options import Options
from streampca._core.state import Moments

_HALF_LIVES = 4


def recent_rows(moments: Moments, options: Options) -> tuple[Array, Array]:
    """The rows, oldest first, and their weights."""
    rows, weights = moments.calibration_rows.recent, moments.calibration_rows.recent_weights
    count = int(min(_HALF_LIVES * (options.forgetting or len(rows)) + 1, len(rows)))
    return rows[len(rows) - count :], weights[len(rows) - count :]
