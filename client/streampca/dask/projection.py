"""The maps to and from a model's scores, for callers that hold the model themselves."""

from typing import NamedTuple

import numpy as np

from streampca.moments import Array, Floats

_BLOCK_CELLS = 1 << 15
# Fewer would make each product read its other matrix for too little work.
_FEWEST_ROWS = 256


class Projection(NamedTuple):
    """`axes` are the components as they act, and `spreads` what whitening divides scores by."""

    mean: Array
    scale: Array
    axes: Floats
    spreads: Floats

    def forward(self) -> Array:
        """The (d, k) matrix that takes centred rows to scores."""
        divisors = np.where(self.spreads > 0, self.spreads, 1)[:, None]
        return np.ascontiguousarray((self.axes / self.scale / divisors).T)

    def backward(self) -> Array:
        """The (k, d) matrix that takes scores to centred rows."""
        return np.asarray(self.axes * self.spreads[:, None] * self.scale)


def acting(components: Floats, variances: Floats, *, whiten: bool, standardize: bool) -> Floats:
    """The components as the service applies them, which differs where there is no variance.

    Whitening scores such a component 0, and standardizing ignores a constant column.
    """
    if (varies := variances > 0).all():
        return components
    if standardize:
        components = components * components[varies].any(axis=0)
    return components * varies[:, None] if whiten else components


def block_rows(n_columns: int) -> int:
    """How many rows to work on at once, so that they stay in the processor's cache."""
    return max(_FEWEST_ROWS, _BLOCK_CELLS // n_columns)


@np.errstate(all="ignore")
def project(rows: Floats, mean: Floats, forward: Floats, scores: Floats) -> None:
    """Fill `scores`, working in the type of `forward`. A value that is not finite reaches them."""
    step = block_rows(rows.shape[1])
    buffer = np.empty_like(rows[:step], dtype=forward.dtype, subok=False)
    means = np.broadcast_to(mean, buffer.shape)
    if len(rows) > step and buffer.size <= _BLOCK_CELLS and rows.flags.c_contiguous:
        # NumPy then subtracts a block in one loop, where it would make one for each short row.
        means = means.copy()
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        # Centring first keeps a large offset from swamping the products.
        centred = np.subtract(block, means[: len(block)], out=buffer[: len(block)])
        np.matmul(centred, forward, out=scores[start : start + step])
