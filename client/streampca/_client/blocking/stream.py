"""Sending rows in the background."""

import threading
from typing import Any, Self

from streampca._client.base import raise_first
from streampca._client.calls.steps import Runner
from streampca._client.calls.stream import BaseStream, StreamState
from streampca._client.tables import Table, read_table
from streampca._core.errors import Error, InvalidArgumentError


class Stream(BaseStream):
    """Sends rows to a model in the background. Closing it, or its client, waits for all of them.

    It retries an unavailable server for up to `retry_for` seconds, 60 by default. After that,
    `send` or `flush` raises, the rows taken so far are kept, and the next call tries again.
    """

    def __init__(self, run: Runner, state: StreamState, run_blocking: Runner) -> None:
        super().__init__(state, run_blocking)
        self._run = run
        self._closed = threading.Event()
        run(state.open())

    def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        state, table = self._state, read_table(rows)
        state.check_not_forked()
        if state.must_wait:
            self.flush()
        if state.is_provisional:
            needs_sender = self._add_without_model(table, sample_weight)
        else:
            needs_sender = state.add(table, sample_weight, self._at_exit)
        if needs_sender:
            threading.Thread(target=self._send_in_background, name="streampca-stream").start()

    def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        self._state.check_not_forked()
        with self._delivering:
            self._run(self._state.deliver())

    def close(self) -> None:
        raise_first(self._close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        raise_first(self._close(), error)

    def _close(self, *, with_client: bool = False) -> list[Error]:
        if self._state.is_forked:
            return []  # The rows are the parent's to deliver.
        self._state.close()
        self._closed.set()
        with self._delivering:
            failures: list[Error] = self._run(self._state.deliver_last(with_client=with_client))
        return failures

    def _add_without_model(self, table: Table, sample_weight: Any) -> bool:
        state = self._state
        try:
            if state.needs_model(table):
                self._run(state.create_model(table, sample_weight))
            return state.add(table, sample_weight, self._at_exit)
        except InvalidArgumentError:
            # A model that has appeared meanwhile may accept them, as one that skips gaps would.
            self._run(state.look_for_model())
            if state.is_provisional:
                raise
            return state.add(table, sample_weight, self._at_exit)

    def _send_in_background(self) -> None:
        try:
            while self._state.sender_continues() and not self._closed.wait(self._state.linger):
                self.flush()
        except Exception as failure:
            self._state.sender_continues(failure)
