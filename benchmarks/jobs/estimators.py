"""Peers in the caller's process: scikit-learn, and scikit-learn-intelex behind the same API."""

import importlib
import warnings
from typing import Any

import numpy as np
import sklearn

from benchmarks.data import Rows, batches
from benchmarks.jobs.inputs import call_input, held_as
from benchmarks.jobs.timing import Trial, once, repeated
from benchmarks.oracle import Decomposition

# intelex calls functions that scikit-learn has deprecated.
warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")


def fit(
    rows: Rows,
    *,
    k: float,
    module: str = "sklearn.decomposition",
    solver: str | None = None,
    frame: str | None = None,
) -> Trial:
    """Fit with the defaults, or with a chosen solver and no check of the input."""
    pca = importlib.import_module(module).PCA(k, svd_solver=solver or "auto", random_state=0)
    held = held_as(rows, frame)
    with sklearn.config_context(assume_finite=solver is not None):
        return once(lambda: _read(pca.fit(held), pca.n_samples_))


def stream(
    rows: Rows,
    *,
    k: int,
    batch: int,
    module: str = "sklearn.decomposition",
    tuned: bool = True,
    read_each: bool = False,
    frame: str | None = None,
) -> Trial:
    """Feed IncrementalPCA. Tuned, it neither checks nor copies its batches."""
    pca = importlib.import_module(module).IncrementalPCA(k, copy=not tuned)
    rows = rows.copy()  # it centres them in place
    first = max(k, batch)  # it refuses a first batch of fewer than k rows
    parts = [held_as(part, frame) for part in (rows[:first], *batches(rows[first:], batch))]
    probe = rows[:1].copy()

    def work() -> Decomposition:
        for index, part in enumerate(parts):
            # The check is also what records the width, and what converts a frame.
            pca.partial_fit(part, check_input=not tuned or index == 0 or frame is not None)
            if read_each:
                pca.transform(probe)
        return _read(pca, pca.n_samples_seen_)

    with sklearn.config_context(assume_finite=tuned, skip_parameter_validation=tuned):
        return once(work, len(rows))


def call(
    rows: Rows, *, k: int, batch: int, method: str, callers: int, frame: str | None = None
) -> Trial:
    """Call `transform` or `inverse_transform` of a fitted PCA."""
    pca = importlib.import_module("sklearn.decomposition").PCA(k, svd_solver="covariance_eigh")
    bound = getattr(pca.fit(held_as(rows, frame)), method)
    held = held_as(call_input(rows, method, k, batch), frame)
    with sklearn.config_context(assume_finite=True):
        return repeated(lambda: bound(held), callers)


def _read(pca: Any, n_samples: float) -> Decomposition:
    components = np.asarray(pca.components_)  # first, since intelex solves on this read
    mean, variances = np.ravel(pca.mean_), np.ravel(pca.explained_variance_)
    return Decomposition(int(n_samples), mean, variances, components)
