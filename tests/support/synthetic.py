"""Seeded sensor readings, for the monitoring tests and the figures of docs/statistics.md."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.signal import lfilter

from streampca._core.arrays import Array

_SETTLING = 1000

Draw = Callable[[int], Array]


def process(width: int, seed: int, *, tail: float = 0, memory: float = 0) -> Draw:
    """Correlated rows: Gaussian, Student's t with `tail` degrees of freedom, or AR(1)."""
    rng = np.random.default_rng(seed)
    variances = np.where(np.arange(width) <= width // 10, 10, 1) / np.arange(1, width + 1)
    mixing = np.sqrt(variances)[:, None] * np.linalg.qr(rng.normal(size=(width, width))).Q

    def draw(n_rows: int) -> Array:
        rows = rng.normal(size=(_SETTLING + n_rows, width))
        if tail:
            rows /= np.sqrt(rng.chisquare(tail, (len(rows), 1)) / (tail - 2))
        if memory:
            rows = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rows, axis=0)
        return rows[_SETTLING:] @ mixing

    return draw


def with_gaps(rows: Array, share: float, seed: int) -> Array:
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def with_typos(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Some values with their decimal point two places too far right."""
    spoiled = rows.copy()
    cells = rng.choice(len(rows), count, replace=False), rng.integers(rows.shape[1], size=count)
    spoiled[cells] *= 100
    return spoiled


# Ways to file the same rows, given their classes.
TABLES: dict[str, Callable[[Array, Any, np.random.Generator], Array]] = {
    "In random order": lambda rows, _, __: rows,
    "Sorted by class": lambda rows, classes, _: rows[classes.argsort(kind="stable")],
    "Sorted by a column": lambda rows, _, __: rows[rows[:, 0].argsort()],
    "One typo": lambda rows, _, rng: with_typos(rows, 1, rng),
    "Five typos": lambda rows, _, rng: with_typos(rows, 5, rng),
}


def factors(n_rows: int, width: int, rank: int, noise: float, seed: int = 0) -> Array:
    """100, plus `rank` common factors, plus independent noise. A lone factor loads evenly."""
    rng = np.random.default_rng(seed)
    loadings = np.ones((1, width)) if rank == 1 else rng.normal(size=(rank, width))
    return 100 + rng.normal(size=(n_rows, rank)) @ loadings + rng.normal(0, noise, (n_rows, width))


def mostly_missing(rows: Array, share: float = 0.9) -> Array:
    """With gaps in the first column."""
    return np.column_stack([with_gaps(rows[:, 0], share, 1), rows[:, 1:]])
