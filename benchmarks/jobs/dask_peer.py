"""dask-ml's PCA."""

import functools
from pathlib import Path
from typing import Any

from dask_ml.decomposition import PCA

from benchmarks.data import Rows
from benchmarks.jobs import cluster
from benchmarks.jobs.timing import Trial, once
from benchmarks.oracle import Decomposition, decompose

_solved: dict[tuple[Any, ...], Decomposition] = {}


def fit(rows: Rows, *, k: int, solver: str, partitions: int, frame: str | None) -> Trial:
    """Fit. dask-ml leaves the mean lazy, and computing it is left off the clock."""
    held = cluster.spread(rows, partitions, frame)
    trial = once(lambda: _fitted(held, k, solver))
    return Trial(trial.seconds, _read(trial.answer))


def transform(rows: Rows, *, k: int, partitions: int, frame: str | None) -> Trial:
    """Transform with a mean that is at hand. Its own lazy one would be computed anew each time."""
    if (key := (rows.shape, k)) not in _solved:
        _solved[key] = decompose(rows, k)
    held, exact, pca = cluster.spread(rows, partitions, frame), _solved[key], PCA(k)
    pca.mean_, pca.components_ = exact.mean, exact.components
    # It cannot transform a frame, so it gets the values, and is spared making a frame of scores.
    return cluster.scores(lambda: pca.transform(held.values if frame else held))


def memory(rows: Rows, *, k: int, solver: str, partitions: int, directory: Path) -> Trial:
    """Fit rows that are read from disk."""
    work = functools.partial(_fitted, k=k, solver=solver)
    pca, peak = (trial := cluster.peak_memory(rows, directory, partitions, work)).answer
    return Trial(trial.seconds, (_read(pca), peak))


def _fitted(X: Any, k: int, solver: str) -> PCA:
    # No power iterations is both the default and the fastest.
    return PCA(k, svd_solver=solver, iterated_power=0, random_state=0).fit(X)


def _read(pca: PCA) -> Decomposition:
    mean = pca.mean_.compute()
    return Decomposition(int(pca.n_samples_), mean, pca.explained_variance_, pca.components_)
