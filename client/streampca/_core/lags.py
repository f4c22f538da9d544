"""Earlier rows appended to each row."""

import numpy as np

from streampca._core.arrays import Array, Floats
from streampca._core.columns import Names


def with_lags(rows: Floats, lags: int, history: Array) -> tuple[Array, Array]:
    """[x(t), x(t-1), ...] for each row, NaN where the history runs out, and the next history.

    >>> with_lags(np.array([[3.0], [4.0]]), 2, np.array([[2.0]]))[0]
    array([[ 3.,  2., nan],
           [ 4.,  3.,  2.]])
    """
    absent = np.full((lags - len(history), rows.shape[1]), np.nan)
    padded = np.concatenate([absent, history, rows])
    lagged = np.hstack([padded[lags - lag : len(padded) - lag] for lag in range(lags + 1)])
    return lagged, padded[len(absent) :][-lags:].copy()


def lagged_names(names: Names, lags: int) -> Names:
    return (*names, *(f"{name}[t-{lag}]" for lag in range(1, lags + 1) for name in names))
