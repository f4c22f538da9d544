"""Several server processes on one port, kept running by a parent that serves nothing itself."""

import asyncio
import os
import sys
from asyncio.subprocess import Process
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial

import structlog

from streampca._core.errors import UnavailableError
from streampca_server.runtime.listening import announce, reserve
from streampca_server.runtime.signals import stop_requested
from streampca_server.settings import OFF, WORKER_VARIABLE, Settings

_RESTART_PAUSE_SECONDS = 1

log = structlog.get_logger()


async def supervise(settings: Settings) -> None:
    stop = stop_requested(settings.stop_with_stdin)
    with ExitStack() as reservations:

        def hold(listen: str) -> str:
            port = reservations.enter_context(reserve(listen)).getsockname()[1]
            return f"{listen.rpartition(':')[0]}:{port}"

        address = hold(settings.listen)
        health = OFF if settings.health_listen == OFF else hold(settings.health_listen)
        start = partial(_start, settings, [f"--listen={address}", f"--health-listen={health}"])
        # One first, so that a bad setting or store is reported once.
        workers = [await start(0)]
        workers += await asyncio.gather(*map(start, range(1, settings.workers)))
        announce(address)
        await asyncio.gather(*(_supervise_one(start, *each, stop) for each in enumerate(workers)))


async def _start(settings: Settings, flags: list[str], number: int) -> Process:
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "streampca_server", *sys.argv[1:]),
        *(*flags, "--stop-with-stdin"),
        env={**os.environ, WORKER_VARIABLE: str(number)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert worker.stdout is not None
    if not await worker.stdout.readline():
        raise UnavailableError(f"worker {number} did not start")
    return worker


async def _supervise_one(
    start: Callable[[int], Awaitable[Process]], number: int, worker: Process, stop: asyncio.Event
) -> None:
    stopping = asyncio.create_task(stop.wait())
    while not stop.is_set():
        await asyncio.wait(
            [stopping, asyncio.create_task(worker.wait())], return_when="FIRST_COMPLETED"
        )
        await asyncio.wait([stopping], timeout=_RESTART_PAUSE_SECONDS)
        if not stop.is_set():
            log.warning("restarting a worker", worker=number, exit_code=worker.returncode)
            with suppress(UnavailableError):
                worker = await start(number)
    with suppress(ProcessLookupError):
        worker.terminate()
    await worker.wait()
