"""Several server processes on one port, kept running by a parent that serves nothing itself."""

import asyncio
import os
import sys
from contextlib import closing, suppress

import structlog

from streampca.errors import UnavailableError
from streampca_server.addresses import announce, reserve
from streampca_server.lifetime import stop_requested
from streampca_server.settings import WORKER_VARIABLE, Settings

_RESTART_PAUSE_SECONDS = 1

log = structlog.get_logger()


async def supervise(settings: Settings) -> None:
    stop = stop_requested(settings.stop_with_stdin)
    with closing(reserve(settings.listen)) as reservation:
        address = f"{settings.listen.rpartition(':')[0]}:{reservation.getsockname()[1]}"
        # One first, so that a bad setting or store is reported once.
        workers = [await _start(settings, address, 0)]
        workers += await asyncio.gather(
            *(_start(settings, address, n) for n in range(1, settings.workers))
        )
        announce(address)
        await asyncio.gather(
            *(_keep(settings, address, *each, stop) for each in enumerate(workers))
        )


async def _start(settings: Settings, address: str, number: int) -> asyncio.subprocess.Process:
    threads = str(max(1, (os.cpu_count() or 1) // settings.workers))
    worker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "streampca_server", *sys.argv[1:]),
        *(f"--listen={address}", "--stop-with-stdin"),
        env={"OMP_NUM_THREADS": threads, **os.environ, WORKER_VARIABLE: str(number)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert worker.stdout is not None
    if not await worker.stdout.readline():
        raise UnavailableError(f"worker {number} did not start")
    return worker


async def _keep(
    settings: Settings,
    address: str,
    number: int,
    worker: asyncio.subprocess.Process,
    stop: asyncio.Event,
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
                worker = await _start(settings, address, number)
    with suppress(ProcessLookupError):
        worker.terminate()
    await worker.wait()
