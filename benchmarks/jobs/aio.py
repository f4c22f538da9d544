"""streampca through `AsyncClient`, on asyncio's standard event loop."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from time import perf_counter

import numpy as np

import streampca
from benchmarks.data import Rows, batches
from benchmarks.jobs.inputs import call_input
from benchmarks.jobs.sdk import read, scratch_model
from benchmarks.jobs.timing import WINDOW_SECONDS, Trial, seconds_per_call


@contextlib.asynccontextmanager
async def _connected(address: str) -> AsyncIterator[tuple[streampca.AsyncClient, str]]:
    with scratch_model(address) as (_, model_id):
        async with streampca.AsyncClient(address) as pca:
            # Connects before the clock starts.
            with contextlib.suppress(streampca.Error):
                await pca.get_model(model_id)
            yield pca, model_id


async def fit(rows: Rows, *, address: str, k: float) -> Trial:
    """As `sdk.fit`."""
    async with _connected(address) as (pca, model_id):
        start = perf_counter()
        model = await pca.fit(model_id, rows, n_components=k)
        return Trial(perf_counter() - start, read(model))


async def stream(rows: Rows, *, address: str, k: int, batch: int) -> Trial:
    """As `sdk.stream`."""
    parts = list(rows) if batch == 1 else batches(rows, batch)
    async with _connected(address) as (pca, model_id):
        start = perf_counter()
        async with pca.stream(model_id, n_components=k) as sender:
            for part in parts:
                await sender.send(part)
        model = await pca.get_model(model_id)
        return Trial((perf_counter() - start) / len(rows), read(model))


async def call(
    rows: Rows, *, address: str, k: int, batch: int, method: str, callers: int = 1
) -> Trial:
    """As `sdk.call`, with tasks in place of threads."""
    given = call_input(rows, method, k, batch)
    latencies = []
    async with _connected(address) as (pca, model_id):
        await pca.fit(model_id, rows, n_components=k)
        bound = getattr(pca, method)
        start = perf_counter()

        async def keep_calling() -> Rows:
            while True:
                before = perf_counter()
                answer = await bound(model_id, given)
                latencies.append(perf_counter() - before)
                if perf_counter() > start + WINDOW_SECONDS:
                    return np.asarray(answer)

        answers = await asyncio.gather(*(keep_calling() for _ in range(callers)))
        return Trial(seconds_per_call(latencies, perf_counter() - start, callers), answers[-1])
