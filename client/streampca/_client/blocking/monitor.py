"""Scoring a series of batches."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

from streampca._client.calls.monitor import READ_AHEAD, MonitorState, ReadAhead, copy_table
from streampca._client.calls.steps import END, Runner
from streampca._client.results.reports import Report
from streampca._client.tables import read_table


class Monitor:
    """Scores one series of rows, batch after batch, with the arguments of `score`.

    Lags reach across its batches, and it retries an unavailable server for up to `retry_for`
    seconds. With `learn=True` it then learns the rows that look healthy, and takes the options of
    `partial_fit`. With a `producer_id` of your own, each batch needs a `sequence`, as there.
    """

    def __init__(self, run: Runner, state: MonitorState) -> None:
        self._run, self._state = run, state
        self._scoring = threading.Lock()

    def score(self, rows: Any, *, sequence: int | tuple[int, int] | None = None) -> Report:
        """Report on a row or a batch. What was learned from it is on disk by then."""
        with self._scoring:
            report: Report = self._run(self._state.score(read_table(rows), sequence))
        return report

    def follow(self, batches: Iterable[Any]) -> Iterator[Report]:
        """The reports that `score` would give, several times faster when batches are waiting.

        A thread reads ahead, so leaving the loop early may leave batches read, or even learned,
        without a report.
        """
        arrived: queue.Queue[Any] = queue.Queue(READ_AHEAD)
        has_left = threading.Event()

        def read_ahead() -> None:
            try:
                for rows in batches:
                    arrived.put(copy_table(rows))
                    if has_left.is_set():
                        return
                arrived.put(END)
            except BaseException as error:
                arrived.put(error)

        threading.Thread(target=read_ahead, name="streampca-monitor", daemon=True).start()
        ahead = ReadAhead()
        try:
            while ahead.goes_on():
                while ahead.wants_more(arrived.qsize()):
                    ahead.add(arrived.get())
                with self._scoring:
                    reports = self._run(self._state.score_waiting(ahead.waiting))
                yield from reports
        finally:
            has_left.set()
            with suppress(queue.Empty):
                arrived.get_nowait()  # Frees a reader that waits for room.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass
