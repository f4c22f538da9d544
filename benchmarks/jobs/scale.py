"""streampca under load: a very long stream, very many models, and a busy server."""

import time
from pathlib import Path

import numpy as np
import psutil

import streampca
from benchmarks.data import Rows, batches
from benchmarks.jobs.sdk import client, fit, read, scratch_model
from benchmarks.jobs.timing import Trial, once, repeated
from benchmarks.oracle import Decomposition


def long_stream(
    rows: Rows, *, address: str, k: int, batch: int, passes: int, server_pid: int, store: Path
) -> Trial:
    """Stream the rows again and again.

    The answer is the model and, for each pass, the bytes of the client, the server and the store.
    """
    parts = batches(rows, batch)
    processes = psutil.Process(), psutil.Process(server_pid)
    with scratch_model(address) as (pca, model_id):

        def work() -> tuple[Decomposition, Rows]:
            sizes = []
            with pca.stream(model_id, n_components=k) as sender:
                for _ in range(passes):
                    for part in parts:
                        sender.send(part)
                    stored = sum(file.stat().st_size for file in store.rglob("*"))
                    sizes.append([*(process.memory_info().rss for process in processes), stored])
            return read(pca.get_model(model_id)), np.array(sizes, float)

        return once(work, passes * len(rows))


def populate(rows: Rows, *, address: str, k: int, n_models: int) -> None:
    """Fit the models "0", "1" and so on."""
    for index in range(n_models):
        client(address).fit(str(index), rows, n_components=k)


def call_any(rows: Rows, *, address: str, method: str, n_models: int, seed: int) -> Trial:
    """Send one row to each of a random sequence of the models."""
    ids = iter(np.random.default_rng(seed).integers(n_models, size=100_000).astype(str).tolist())
    bound = getattr(client(address), method)
    return Trial(repeated(lambda: bound(next(ids), rows[:1])).seconds)


def first_call(_rows: Rows, *, address: str) -> int:
    """Read model "0" on a new connection, and return its number of rows."""
    with streampca.Client(address) as pca:
        return pca.get_model("0").n_samples


def keep_fitting(rows: Rows, *, address: str, k: int | None, seconds: float) -> list[float]:
    """Fit again and again for at least so long, and return the time of each Fit."""
    deadline = time.monotonic() + seconds
    times = []
    while time.monotonic() < deadline:
        times.append(fit(rows, address=address, k=k).seconds)
    return times


def paced_transforms(rows: Rows, *, address: str, interval: float, seconds: float) -> list[float]:
    """Transform a row with model "0" at a steady pace, and return the latencies.

    A late call is timed from when it was due. Otherwise a stall of a whole second would count as
    one slow call among hundreds, and no percentile would show it.
    """
    pca = client(address)
    latencies = []
    start = time.perf_counter()
    for index in range(round(seconds / interval)):
        due = start + index * interval
        time.sleep(max(0.0, due - time.perf_counter()))
        pca.transform("0", rows[:1])
        latencies.append(time.perf_counter() - due)
    return latencies
