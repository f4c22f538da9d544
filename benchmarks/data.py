"""Seeded rows that look like measurements: correlated, noisy and far from the origin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating[Any]]

_MAX_FACTORS = 256
_NOISE = 0.05
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Dataset:
    """A recipe for a matrix: hidden factors whose strength falls as 1/i, plus noise and offsets."""

    n_rows: int
    n_columns: int
    dtype: str = "float64"

    def generate(self) -> Rows:
        """Make the rows. The same recipe always gives the same ones."""
        rng = np.random.default_rng([self.n_rows, self.n_columns])
        n_factors = min(self.n_columns, _MAX_FACTORS)
        loadings = rng.standard_normal((n_factors, self.n_columns))
        loadings /= np.arange(1, n_factors + 1)[:, None]
        mean = rng.uniform(5, 50, self.n_columns)
        rows = np.empty((self.n_rows, self.n_columns), self.dtype)
        for block in batches(rows, max(1, _BLOCK_VALUES // self.n_columns)):
            signal = rng.standard_normal((len(block), n_factors)) @ loadings
            block[:] = signal + rng.normal(mean, _NOISE, block.shape)
        return rows


# The peers' servers load their models once, as they start, so every call to them uses this one.
SERVED = Dataset(10_000, 64)
SERVED_COMPONENTS = 8


def batches(rows: Rows, size: int) -> list[Rows]:
    """Cut the rows into consecutive views of `size` rows."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]
