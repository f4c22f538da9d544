"""A real cluster, and collections of given partitions."""

from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd


@contextmanager
def two_workers():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def named(X):
    index = pd.date_range("2024-01-01", periods=len(X), freq="s")
    return pd.DataFrame(X, index, [f"x{number}" for number in range(X.shape[1])])


def of_unknown_lengths(X, chunks):
    array = da.from_array(X, chunks)
    return array[da.ones(len(X), dtype=bool, chunks=array.chunks[:1])]


def of_unknown_widths(X, chunks):
    array = da.from_array(X, chunks)
    return array[:, da.ones(X.shape[1], dtype=bool, chunks=array.chunks[1:])]


def never_read(shape=(100, 3)):
    """An array that fails the test if any of it is computed."""

    def read():
        raise AssertionError("the data was read")

    return da.from_delayed(dask.delayed(read)(), shape, np.float64)


# Each takes 600 rows of 6 columns.
LAYOUTS = {
    "one chunk": lambda X: da.from_array(X, -1),
    "a deep tree": lambda X: da.from_array(X, (7, -1)),
    "empty and one-row chunks": lambda X: da.from_array(X, ((0, 1, 0, 299, 1, 299, 0), -1)),
    "a grid": lambda X: da.from_array(X, ((250, 0, 350), 4)),
    "columns": lambda X: da.from_array(X, (-1, 1)),
    "unknown lengths": lambda X: of_unknown_lengths(X, (110, -1)),
    "unknown lengths in a grid": lambda X: of_unknown_lengths(X, (110, 4)),
    "unknown widths": lambda X: of_unknown_widths(X, (110, 4)),
    "a frame": lambda X: dd.from_pandas(named(X), npartitions=11),
    "a frame with empty partitions": lambda X: dd.from_map(
        lambda span: named(X)[span[0] : span[1]], [(0, 0), (0, 200), (200, 200), (200, 600)]
    ),
}
