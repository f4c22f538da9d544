"""Sending rows in the background."""

import threading
from typing import Any, Self

from streampca.calls.outbox import Outbox, Progress
from streampca.calls.steps import Runner
from streampca.errors import Error
from streampca.tables import read_table


class Stream(Progress):
    """Sends rows to a model in the background. Leaving its `with` block waits for all of them.

    It rides out a server that is away for up to `retry_for` seconds, 60 by default. After that,
    `send` or `flush` raises, the rows taken so far are kept, and the next call tries again.
    """

    def __init__(self, run: Runner, outbox: Outbox) -> None:
        self._run, self._outbox = run, outbox
        self._delivering = threading.Lock()
        self._closed = threading.Event()
        run(outbox.open())

    def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        if self._outbox.must_wait:
            self.flush()
        if self._outbox.add(read_table(rows), sample_weight):
            threading.Thread(target=self._courier, name="streampca-stream").start()

    def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        with self._delivering:
            self._run(self._outbox.deliver())

    def close(self) -> None:
        self._outbox.close()
        self._closed.set()
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self.close()
        except Error as failure:
            self._note_unsent(error or failure, failure)
            if error is None:
                raise

    def _courier(self) -> None:
        try:
            while self._outbox.courier_goes_on() and not self._closed.wait(self._outbox.linger):
                self.flush()
        except Exception as failure:
            self._outbox.courier_goes_on(failure)
