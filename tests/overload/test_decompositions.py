"""Large decompositions take turns, and none is made for a caller who has gone."""

import asyncio
import threading
from contextlib import asynccontextmanager

import numpy as np
import pytest

from streampca import ResourceExhaustedError
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.single_flight import SingleFlight
from streampca_server.registry.solver_pool import SolverPool
from tests.rpc import raw
from tests.support.scraping import METRICS, scrape

LARGE, STATE_BYTES = (1000, 1000), 8_000_000


@asynccontextmanager
async def occupied(max_bytes):
    """A solver whose one thread is busy until the block ends."""
    solver, finished = SolverPool(1, max_bytes), threading.Event()
    running = asyncio.create_task(solver.run(*LARGE, finished.wait))
    await asyncio.sleep(0)
    try:
        yield solver
    finally:
        finished.set()
        await running


@pytest.mark.parametrize(("max_bytes", "n_waiting"), [(1 << 40, 64), (4 * STATE_BYTES, 3), (1, 0)])
def test_the_queue_is_bounded_in_length_and_in_bytes(max_bytes, n_waiting):
    async def scenario():
        solved = []
        async with occupied(max_bytes) as solver:
            work = (solver.run(*LARGE, lambda: solved.append(1)) for _ in range(n_waiting))
            waiting = asyncio.gather(*work)
            await asyncio.sleep(0)
            with pytest.raises(ResourceExhaustedError, match="decompositions"):
                await solver.run(*LARGE, list)
            assert await solver.run(100, 100, lambda: "small") == "small"
            assert solved == []
        await waiting
        assert len(solved) == n_waiting
        assert await solver.run(*LARGE, lambda: "again") == "again"

    asyncio.run(scenario())


def test_shared_work_is_dropped_only_when_every_caller_has_gone():
    async def scenario():
        solved = []
        async with occupied(1 << 40) as solver:
            flights = SingleFlight(lambda key: solver.run(*LARGE, lambda: solved.append(key)))
            *leaving, staying = (asyncio.create_task(flights.join(key)) for key in "aabb")
            await asyncio.sleep(0.01)
            for caller in leaving:
                caller.cancel()
            await asyncio.wait(leaving)
        await staying
        assert solved == ["b"]

    asyncio.run(scenario())


def test_cancelled_fits_are_neither_solved_nor_stored(start_server):
    server = start_server(METRICS, "--max-decompositions=1")
    stub, rows = server.stub(), np.random.default_rng(0).normal(size=(900, 900))
    requests = [pb.FitRequest(model_id=str(n), rows=raw.matrix(rows, "<f4")) for n in range(12)]
    calls = [stub.Fit.future(request) for request in requests]
    raw.wait_until(lambda: scrape(server)["decompositions"] >= 5)
    for call in calls:
        call.cancel()
    raw.wait_until(lambda: scrape(server)["open_calls unary"] == 0)
    raw.fit(server.stub(("grpc.max_receive_message_length", -1)), "last", rows)
    n_stored = len(raw.call(stub, "ListModels").models)
    # Only the one that was running at the time was solved in vain.
    assert scrape(server)["solve_seconds_count"] <= n_stored + 1 < len(calls)
