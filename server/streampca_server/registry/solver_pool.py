"""Where decompositions run: a bounded number at once, and none that nobody waits for."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from streampca._core.errors import AbortedError, ResourceExhaustedError
from streampca._core.limits import state_bytes
from streampca_server import blas_threads, metrics
from streampca_server.registry.single_flight import is_wanted

T = TypeVar("T")
# Calibrating alarm limits, or a drift, costs about as much as this many decompositions.
DETECTOR_COST = 10
_MOST_WAITING = 64
# In multiply-adds: what takes less than a hop to a thread, and what takes about 10 ms.
_TINY_WORK, _SMALL_WORK = 64**3, 384**3


class SolverPool:
    def __init__(self, max_decompositions: int, max_bytes: int) -> None:
        self._pool = ThreadPoolExecutor(max_decompositions, "solver")
        self._n_threads, self._max_bytes = max_decompositions, max_bytes
        # Of the large ones that run or wait. Each holds its model's state in memory.
        self._count = self._bytes = 0
        metrics.DECOMPOSITIONS.set_function(lambda: self._count)

    async def run(
        self, n_samples: int, n_features: int, solve: Callable[[], T], times: int = 1
    ) -> T:
        """Run work that costs about `times` decompositions of a model of this size."""
        work, wanted = times * min(n_samples, n_features) ** 2 * n_features, is_wanted.get()

        def timed() -> T:
            if not wanted():
                raise AbortedError("every caller had gone", "ABANDONED")
            with metrics.SOLVE_SECONDS.time(), blas_threads.enough_for(work // times):
                return solve()

        if work <= _TINY_WORK:
            return timed()
        if work <= _SMALL_WORK:
            # Small models must not queue behind large ones.
            return await asyncio.to_thread(timed)
        n_waiting, nbytes = self._count - self._n_threads, state_bytes(n_samples, n_features)
        if n_waiting >= _MOST_WAITING or (
            n_waiting >= 0 and self._bytes + nbytes > self._max_bytes
        ):
            raise ResourceExhaustedError(
                f"the server is at its limit of {self._count} decompositions; try again",
                "OVERLOADED",
            )
        self._count, self._bytes = self._count + 1, self._bytes + nbytes
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, timed)
        finally:
            self._count, self._bytes = self._count - 1, self._bytes - nbytes
