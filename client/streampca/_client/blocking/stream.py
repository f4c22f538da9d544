"""Sending rows in the background."""

import threading
from typing import Any, Self

from streampca._client.calls.steps import Runner
from streampca._client.calls.stream import StreamCounts, StreamState
from streampca._client.tables import read_table
from streampca._core.errors import Error


class Stream(StreamCounts):
    """Sends rows to a model in the background. Leaving its `with` block waits for all of them.

    It retries an unavailable server for up to `retry_for` seconds, 60 by default. After that,
    `send` or `flush` raises, the rows taken so far are kept, and the next call tries again.
    """

    def __init__(self, run: Runner, state: StreamState) -> None:
        self._run, self._state = run, state
        self._delivering = threading.Lock()
        self._closed = threading.Event()
        run(state.open())

    def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        if self._state.must_wait:
            self.flush()
        if self._state.add(read_table(rows), sample_weight):
            threading.Thread(target=self._send_in_background, name="streampca-stream").start()

    def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        with self._delivering:
            self._run(self._state.deliver())

    def close(self) -> None:
        self._state.close()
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

    def _send_in_background(self) -> None:
        try:
            while self._state.sender_continues() and not self._closed.wait(self._state.linger):
                self.flush()
        except Exception as failure:
            self._state.sender_continues(failure)
