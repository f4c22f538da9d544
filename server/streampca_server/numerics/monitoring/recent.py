"""The recent witnesses that still describe the process."""

from streampca.moments import Array, Moments
from streampca.options import Options

_HALF_LIVES = 4


def recent_rows(moments: Moments, options: Options) -> tuple[Array, Array]:
    """The rows, oldest first, and their weights."""
    rows, weights = moments.witnesses.recent, moments.witnesses.recent_weights
    count = int(min(_HALF_LIVES * (options.forgetting or len(rows)) + 1, len(rows)))
    return rows[len(rows) - count :], weights[len(rows) - count :]
