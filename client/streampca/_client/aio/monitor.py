"""Scoring a series of batches."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any, Self

from streampca._client.calls.monitor import READ_AHEAD, MonitorState, ReadAhead, copy_table
from streampca._client.calls.steps import END, AsyncRunner
from streampca._client.results.reports import Report
from streampca._client.tables import read_table


class AsyncMonitor:
    """`Monitor` for asyncio."""

    def __init__(self, run: AsyncRunner, state: MonitorState) -> None:
        self._run, self._state = run, state
        self._scoring = asyncio.Lock()

    async def score(self, rows: Any, *, sequence: int | tuple[int, int] | None = None) -> Report:
        """Report on a row or a batch. What was learned from it is on disk by then."""
        async with self._scoring:
            report: Report = await self._run(self._state.score(read_table(rows), sequence))
        return report

    async def follow(self, batches: AsyncIterable[Any] | Iterable[Any]) -> AsyncIterator[Report]:
        """The reports that `score` would give, several times faster when batches are waiting.

        A task reads ahead, so leaving the loop early may leave batches read, or even learned,
        without a report.
        """
        arrived: asyncio.Queue[Any] = asyncio.Queue(READ_AHEAD)

        async def read_ahead() -> None:
            try:
                if isinstance(batches, AsyncIterable):
                    async for rows in batches:
                        await arrived.put(copy_table(rows))
                else:
                    for rows in batches:
                        await arrived.put(copy_table(rows))
                        await asyncio.sleep(0)  # A slow source must not hold the reports back.
                await arrived.put(END)
            except Exception as error:
                await arrived.put(error)

        reader = asyncio.create_task(read_ahead())
        ahead = ReadAhead()
        try:
            while ahead.goes_on():
                while ahead.wants_more(arrived.qsize()):
                    ahead.add(await arrived.get())
                async with self._scoring:
                    reports = await self._run(self._state.score_waiting(ahead.waiting))
                for report in reports:
                    yield report
        finally:
            reader.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass
