"""The Dask cluster that a contestant runs on, the rows on it, and what its workers hold."""

import contextlib
import functools
import logging
import os
import statistics
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import psutil

from benchmarks.data import Rows
from benchmarks.jobs.inputs import held_as
from benchmarks.jobs.timing import Trial, once
from benchmarks.lab import settle

_REPEATS = 3
_SAMPLE_SECONDS = 0.002
_running = contextlib.ExitStack()
_held: dict[tuple[Any, ...], Any] = {}


@functools.cache
def client() -> distributed.Client:
    """Return the cluster: a process of one thread for each core, which suits both contestants."""
    cluster = distributed.LocalCluster(
        n_workers=os.cpu_count(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )
    _running.callback(client.cache_clear)
    return _running.enter_context(distributed.Client(_running.enter_context(cluster)))


def stop(_rows: Rows) -> None:
    """End the cluster, whose heartbeats would disturb other cases."""
    _held.clear()
    _running.close()


def spread(rows: Rows, partitions: int, frame: str | None) -> Any:
    """Return the rows as a collection that the workers hold in memory, evenly and in order."""
    key = (rows.shape, partitions, frame)
    if key not in _held:
        workers = list(client().nthreads())
        parts = [held_as(part, frame) for part in np.array_split(rows, partitions)]
        futures = [
            client().scatter([part], workers=[workers[number * len(workers) // partitions]])[0]
            for number, part in enumerate(parts)
        ]
        if frame:
            lazy = dd.from_delayed(futures, meta=parts[0][:0])
        else:
            chunks = zip(futures, parts, strict=True)
            lazy = da.concatenate([da.from_delayed(f, p.shape, p.dtype) for f, p in chunks])
        _held[key] = lazy.persist()
        distributed.wait(_held[key])
    return _held[key]


def scores(transform: Callable[[], Any]) -> Trial:
    """Time building the graph and computing it into the workers' memory: the median of a few."""

    def work() -> Any:
        distributed.wait(result := transform().persist())
        return result

    seconds = []
    for _ in range(_REPEATS):
        trial = None  # Has the workers drop the last scores.
        settle()
        seconds.append((trial := once(work)).seconds)
    return Trial(statistics.median(seconds), np.array(trial.answer.compute()))


def peak_memory(rows: Rows, directory: Path, partitions: int, work: Callable[[Any], Any]) -> Trial:
    """Run `work` on an array of so many copies of the rows, each read from disk when it is needed.

    The answer is its own, with how many bytes the fullest worker grew by.
    """
    processes = [psutil.Process(pid) for pid in client().run(os.getpid).values()]
    work(_copies(rows[:1_000], directory / "few.npy", 8))  # Imports are not counted.
    array = _copies(rows, directory / "partition.npy", partitions)
    before = peaks = [process.memory_info().rss for process in processes]
    done = threading.Event()

    def sample() -> None:
        nonlocal peaks
        while not done.wait(_SAMPLE_SECONDS):
            peaks = list(map(max, peaks, (process.memory_info().rss for process in processes)))

    (sampler := threading.Thread(target=sample)).start()
    try:
        trial = once(lambda: work(array))
    finally:
        done.set()
        sampler.join()
    growth = max(peak - start for peak, start in zip(peaks, before, strict=True))
    return Trial(trial.seconds, (trial.answer, growth))


def _copies(rows: Rows, file: Path, count: int) -> Any:
    np.save(file, rows)
    chunks = (len(rows),) * count, rows.shape[1:]
    return da.map_blocks(functools.partial(np.load, file), chunks=chunks, meta=np.empty((0, 0)))
