"""Starting and stopping the servers, each on a free loopback port."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import PACKAGE, PROJECT, interpreter
from benchmarks.workers import JobError

STREAMPCA = "streampca"
_HOST = "127.0.0.1"
_START_SECONDS = 60
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Service:
    """A server that is listening."""

    address: str
    pid: int
    directory: Path


@contextlib.contextmanager
def serve(name: str, directory: Path) -> Iterator[Service]:
    """Run streampca, or a module of `benchmarks.servers`, with its files in `directory`."""
    directory.mkdir(exist_ok=True)
    log = directory.with_suffix(".log")
    port = _free_port()
    with log.open("wb") as output:
        process = subprocess.Popen(
            _command(name, port, directory),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=PACKAGE.parent,
            process_group=0,  # Triton has children, which have to end with it
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise JobError(f"{name} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.01)
        yield Service(f"{_HOST}:{port}", process.pid, directory)
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _command(name: str, port: int, directory: Path) -> list[str | Path]:
    if name == STREAMPCA:
        program = Path(sys.executable).with_name("streampca-server")
        return [program, "--listen", f"{_HOST}:{port}", "--store", directory]
    python = interpreter(PROJECT if name == "echo" else name)
    return [python, "-m", f"benchmarks.servers.{name}", str(port), directory]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return int(probe.getsockname()[1])


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
