"""The exact answers, computed without streampca, and how far another answer is from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.data import Rows

EXACT = 1e-8  # the relative error that still counts as rounding, in float64


@dataclass(frozen=True)
class Decomposition:
    """What every PCA yields, whoever computed it."""

    n_samples: int
    mean: Rows
    variances: Rows
    components: Rows

    def transform(self, rows: Rows) -> Rows:
        """Project rows on the components."""
        return (rows - self.mean) @ self.components.T

    def inverse_transform(self, scores: Rows) -> Rows:
        """Map scores back to rows."""
        return scores @ self.components + self.mean


def decompose(rows: Rows, n_components: float, *, by_svd: bool = False) -> Decomposition:
    """Solve for a count of components or a share of the variance, with scikit-learn's signs."""
    mean = rows.mean(axis=0, dtype=np.float64)
    centred = rows - mean
    if len(rows) < rows.shape[1]:
        vectors, singular_values, _ = np.linalg.svd(centred.T, full_matrices=False)
        squares = singular_values**2
    elif by_svd:
        _, singular_values, transposed = np.linalg.svd(np.linalg.qr(centred, mode="r"))
        squares, vectors = singular_values**2, transposed.T
    else:
        # On these centred, well-conditioned rows this matches an SVD in a tenth of the time.
        squares, vectors = np.linalg.eigh(centred.T @ centred)
        squares, vectors = squares[::-1], vectors[:, ::-1]
    count = int(n_components)
    if n_components < 1:
        count = int(np.searchsorted(squares.cumsum() / squares.sum(), n_components, "right")) + 1
    components = vectors[:, :count].T
    largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1)
    variances = squares[:count] / (len(rows) - 1)
    return Decomposition(len(rows), mean, variances, components * np.sign(largest))


def error(answer: Any, exact: Decomposition | Rows) -> float:
    """Return the worst relative error: infinite for a wrong shape or count, or for a NaN."""
    if not isinstance(exact, Decomposition):
        return _distance(answer, exact, np.abs(exact).max())
    if answer.n_samples != exact.n_samples or answer.components.shape != exact.components.shape:
        return np.inf
    # A model that grew in steps keeps the signs it first served.
    signs = np.sign(np.sum(answer.components * exact.components, axis=1, keepdims=True))
    return max(
        _distance(answer.mean, exact.mean, np.abs(exact.mean).max()),
        _distance(answer.variances, exact.variances, exact.variances),
        _distance(answer.components * signs, exact.components, 1.0),
    )


def _distance(answer: Rows, exact: Rows, scale: Rows | float) -> float:
    if np.shape(answer) != exact.shape or not np.isfinite(answer).all():
        return np.inf
    return float(np.max(np.abs(answer - exact) / scale))
