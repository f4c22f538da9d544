"""Whole processes, timed from start to exit, with the memory of all that they start."""

import contextlib
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from benchmarks.jobs.timing import Trial, once
from benchmarks.workers import JobError

Command = Sequence[str | Path]
_SAMPLE_SECONDS = 0.02


def timed(command: Command, home: Path) -> Trial:
    """Run a command. Its answer is what it printed."""
    return once(lambda: _finish(_start(command, home)))


def peak_memory(command: Command, home: Path) -> int:
    """Return the most bytes resident at once. Watching takes time, so this run is not timed."""
    process, peak = _start(command, home), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(_SAMPLE_SECONDS)
    _finish(process)
    return peak


def _start(command: Command, home: Path) -> psutil.Popen:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STREAMPCA_")}
    # Every contestant's first run compiles its modules, as installing it would have.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = str(home / "bytecode")
    environment["STREAMPCA_STORE"] = str(home / "cli-store")
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment)


def _finish(process: psutil.Popen) -> bytes:
    printed, messages = process.communicate()
    if process.returncode:
        raise JobError(messages.decode(errors="replace"))
    return printed
