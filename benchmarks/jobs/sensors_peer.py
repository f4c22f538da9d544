"""The score-then-learn loop on IncrementalPCA, in the caller's process."""

import numpy as np
import sklearn
from sklearn.decomposition import IncrementalPCA

from benchmarks.data import Rows, batches
from benchmarks.jobs.timing import Trial, once
from benchmarks.oracle import decompose


def monitor(rows: Rows, *, k: int, batch: int, fitted: int, tuned: bool) -> Trial:
    """Work out T² and the squared prediction error of each batch, and then learn it.

    It is spared limits and forgetting and, if tuned, the checks of its input. The answer is its
    variances over the exact ones.
    """
    pca = IncrementalPCA(k, copy=not tuned).partial_fit(rows[:fitted].copy())
    parts = batches(rows[fitted:].copy(), batch)  # it centres them in place

    def work() -> list[tuple[Rows, Rows]]:
        statistics = []
        for part in parts:
            centred = part - pca.mean_
            squares = np.square(centred @ pca.components_.T)
            spe = np.einsum("ij,ij->i", centred, centred) - squares.sum(axis=1)
            statistics.append((squares @ (1 / pca.explained_variance_), spe))
            pca.partial_fit(part, check_input=not tuned)
        return statistics

    with sklearn.config_context(assume_finite=tuned, skip_parameter_validation=tuned):
        seconds = once(work, len(rows) - fitted).seconds
    return Trial(seconds, pca.explained_variance_ / decompose(rows, k).variances)
