"""streampca.dask, with the default settings."""

from pathlib import Path
from typing import Any

import streampca.dask
from benchmarks.data import Rows
from benchmarks.jobs import cluster
from benchmarks.jobs.sdk import read, scratch_model
from benchmarks.jobs.timing import Trial, once
from benchmarks.oracle import Decomposition


def fit(rows: Rows, *, address: str, k: int, partitions: int, frame: str | None) -> Trial:
    """Fit a new model, until it is on the server's disk and its components are back."""
    held = cluster.spread(rows, partitions, frame)
    with scratch_model(address) as (pca, model_id):
        return once(lambda: read(streampca.dask.fit(pca, model_id, held, n_components=k)))


def transform(rows: Rows, *, address: str, k: int, partitions: int, frame: str | None) -> Trial:
    """Fetch the model from the server and transform all the rows."""
    held = cluster.spread(rows, partitions, frame)
    with scratch_model(address) as (pca, model_id):
        streampca.dask.fit(pca, model_id, held, n_components=k)
        return cluster.scores(lambda: streampca.dask.transform(pca.get_model(model_id), held))


def memory(rows: Rows, *, address: str, k: int, partitions: int, directory: Path) -> Trial:
    """Fit rows that are read from disk."""

    def work(array: Any) -> Decomposition:
        with scratch_model(address) as (pca, model_id):
            return read(streampca.dask.fit(pca, model_id, array, n_components=k))

    return cluster.peak_memory(rows, directory, partitions, work)
