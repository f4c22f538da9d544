"""The maps to and from a model's scores, for callers that hold the model themselves."""

from typing import NamedTuple

import numpy as np

from streampca._core.arrays import Array, Floats

# A block of rows stays in the processor's cache between its centring and its product.
_BLOCK_CELLS = 1 << 16
# Fewer would make each product read its other matrix for too little work.
_FEWEST_ROWS = 256
# A frame's values lie column by column, and NumPy is slow on shorter runs than this.
_LONG_RUN, _MOST_CELLS = 4096, 1 << 20


class Projection(NamedTuple):
    """`axes` are the components as they act, and `spreads` what whitening divides scores by."""

    mean: Array
    scale: Array
    axes: Floats
    spreads: Floats

    @staticmethod
    def of(
        mean: Array,
        scale: Array,
        components: Floats,
        variances: Floats,
        *,
        whiten: bool,
        standardize: bool,
    ) -> "Projection":
        axes = acting(components, variances, whiten=whiten, standardize=standardize)
        return Projection(
            mean, scale, axes, np.sqrt(variances) if whiten else np.ones_like(variances)
        )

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


@np.errstate(all="ignore")
def project(rows: Floats, mean: Floats, forward: Floats, scores: Floats) -> None:
    """Fill `scores`, working in the type of `forward`. A value that is not finite reaches them."""
    width, by_columns = rows.shape[1], rows.strides[0] < rows.strides[1]
    fewest = min(_LONG_RUN, _MOST_CELLS // width) if by_columns else 0
    step = max(_BLOCK_CELLS // width, fewest, _FEWEST_ROWS)
    buffer = np.empty_like(rows[:step], dtype=forward.dtype, subok=False)
    means = np.broadcast_to(mean, buffer.shape)
    if len(rows) > 2 * step and buffer.size <= _BLOCK_CELLS and rows.flags.c_contiguous:
        # NumPy then subtracts a block in one loop, where it would make one for each short row.
        means = means.copy()
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        # Centring first keeps a large offset from swamping the products.
        centred = np.subtract(block, means[: len(block)], out=buffer[: len(block)])
        np.matmul(centred, forward, out=scores[start : start + step])
