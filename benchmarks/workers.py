"""The harness's handle on a process that runs jobs in one environment."""

import contextlib
import pickle
import subprocess
from typing import Any

from benchmarks.data import Rows
from benchmarks.environments import PACKAGE, interpreter


class JobError(Exception):
    """A job raised or gave a wrong answer, or its process or server died."""


class Worker:
    """A process that holds one matrix and runs one job on it at a time."""

    def __init__(self, environment: str) -> None:
        self._process = subprocess.Popen(
            [interpreter(environment), "-m", "benchmarks.jobs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=PACKAGE.parent,
        )
        self._rows: Rows | None = None

    def hold(self, rows: Rows) -> None:
        """Give the worker the rows for its next jobs, unless it has them already."""
        if rows is not self._rows:
            self._exchange(("hold", rows.shape, rows.dtype.name), rows.data)
            self._rows = rows

    def run(self, job: str, *, first: int | None = None, **options: Any) -> Any:
        """Run `module.function` of `benchmarks.jobs` on the rows held, or on the first of them."""
        return self._exchange(("run", job, first, options))

    def close(self) -> None:
        """End the process."""
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()

    def _exchange(self, request: object, payload: bytes | memoryview = b"") -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        try:
            pickle.dump(request, requests)
            requests.write(payload)
            requests.flush()
            result, failure = pickle.load(replies)
        except (EOFError, BrokenPipeError) as error:
            raise JobError("a worker process died") from error
        if failure is not None:
            raise JobError(failure)
        return result
