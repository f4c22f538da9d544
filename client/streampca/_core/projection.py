"""The maps to and from a model's scores, for the server, the estimator and Dask alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streampca._core.arrays import Array, Floats
from streampca._core.blocks import block_rows, centred_blocks
from streampca._core.columns import Order

# A frame's values lie column by column, and NumPy is slow on shorter runs than this.
_LONG_RUN, _LONG_RUN_BYTES = 4096, 8 << 20


@dataclass(frozen=True, eq=False)
class Projection:
    """Works in float32 only if both the components and the rows are float32."""

    mean: Array
    scale: Array
    components: Floats
    variances: Floats
    whiten: bool
    standardize: bool
    # Fills the gaps in centred rows, for a model that imputes.
    fill: Callable[[Floats], Floats] | None = None

    @cached_property
    def axes(self) -> Floats:
        """The components as they are applied, which differs where there is no variance.

        Whitening scores such a component 0, and standardizing ignores a constant column.
        """
        axes = self.components
        if (varies := self.variances > 0).all():
            return axes
        if self.standardize:
            axes = axes * axes[varies].any(axis=0)
        return axes * varies[:, None] if self.whiten else axes

    def reordered(self, order: Order) -> "Projection":
        mean, scale = self.mean[order], self.scale[order]
        return replace(self, mean=mean, scale=scale, components=self.components[:, order])

    @np.errstate(all="ignore")
    def transform(self, rows: Floats, out: Floats | None = None) -> Floats:
        """A value that is not finite reaches the scores, so they show whether a row was bad."""
        dtype, width = np.promote_types(rows.dtype, self.components.dtype), rows.shape[1]
        forward, mean = self._forward.astype(dtype, copy=False), self.mean.astype(dtype, copy=False)
        scores = np.empty((len(rows), forward.shape[1]), dtype) if out is None else out
        step = block_rows(width)
        if rows.strides[0] < rows.strides[1]:
            step = max(step, min(_LONG_RUN, block_rows(width, _LONG_RUN_BYTES)))
        # Centring first keeps a large offset from swamping the products.
        for span, centred in centred_blocks(rows, mean, step):
            np.matmul(self.fill(centred) if self.fill else centred, forward, out=scores[span])
        if mean is not self.mean:
            scores -= ((self.mean - mean) @ forward).astype(dtype)
        return scores

    @np.errstate(all="ignore")
    def inverse_transform(self, scores: Floats, n_columns: int) -> Floats:
        """The first `n_columns` of each row, which leaves out lagged ones."""
        if self.whiten:
            scores = scores * np.sqrt(self.variances)
        rows: Floats = scores @ self.axes[:, :n_columns]
        if self.standardize:
            rows *= self.scale[:n_columns]
        rows += self.mean[:n_columns]
        return rows

    @cached_property
    def _forward(self) -> Array:
        """The (d, k) matrix that takes centred rows to scores."""
        forward: Array = np.divide(self.axes.T, self.scale[:, None], order="C")
        if self.whiten:
            forward /= np.sqrt(np.where(self.variances > 0, self.variances, 1))
        return forward
