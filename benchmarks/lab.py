"""The processes and files of one run: started when first needed, and all ended with it."""

import contextlib
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.environments import SCRATCH
from benchmarks.services import Service, serve
from benchmarks.workers import Worker

_QUIET_SECONDS = 0.05
_MAX_SETTLE_SECONDS = 2.0


class Lab(contextlib.ExitStack):
    """What cases run in, and how thoroughly."""

    def __init__(self, *, quick: bool, ours_only: bool) -> None:
        super().__init__()
        self.quick = quick
        self.ours_only = ours_only
        self._workers: dict[str, Worker] = {}
        self._services: dict[str, Service] = {}
        SCRATCH.mkdir(exist_ok=True)
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(dir=SCRATCH)))

    def worker(self, environment: str) -> Worker:
        """Return the environment's shared worker."""
        if environment not in self._workers:
            self._workers[environment] = self.enter_context(contextlib.closing(Worker(environment)))
        return self._workers[environment]

    def service(self, name: str) -> Service:
        """Return the shared server of that name."""
        if name not in self._services:
            self._services[name] = self.enter_context(serve(name, self.directory / name))
        return self._services[name]

    def describe(self) -> dict[str, str]:
        """Return the versions and BLAS kernels of each environment used so far."""
        return {
            f"Environment `{name}`": worker.run("about.describe")
            for name, worker in self._workers.items()
        }


def settle() -> None:
    """Wait until this run's processes are idle.

    BLAS, OpenMP and TBB threads spin for a while after their work, and a server may tidy up after
    it has replied. Either would be charged to the next contestant.
    """
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    deadline = time.monotonic() + _MAX_SETTLE_SECONDS
    while time.monotonic() < deadline:
        before = _cpu_seconds(processes)
        time.sleep(_QUIET_SECONDS)
        if _cpu_seconds(processes) - before < 0.3 * _QUIET_SECONDS:
            return


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total
