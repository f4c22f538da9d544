"""Sending rows in the background."""

import asyncio
from typing import Any, Self

from streampca.calls.outbox import Outbox, Progress
from streampca.calls.steps import AsyncRunner
from streampca.errors import Error
from streampca.tables import read_table


class AsyncStream(Progress):
    """`Stream` for asyncio. Leaving its `async with` block waits for all the rows sent."""

    def __init__(self, run: AsyncRunner, outbox: Outbox) -> None:
        self._run, self._outbox = run, outbox
        self._delivering = asyncio.Lock()
        self._courier_task: asyncio.Task[None] | None = None

    async def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        if self._outbox.must_wait:
            await self.flush()
        table, outbox = read_table(rows), self._outbox
        try:
            if outbox.is_quick(table):
                outbox.add(table, sample_weight)
            else:
                await asyncio.to_thread(outbox.add, table, sample_weight)
        finally:
            if self._courier_task is None or self._courier_task.done():
                self._courier_task = asyncio.create_task(self._courier())

    async def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        async with self._delivering:
            await self._run(self._outbox.deliver())

    async def close(self) -> None:
        self._outbox.close()
        if self._courier_task is not None:
            self._courier_task.cancel()
        await self.flush()

    async def __aenter__(self) -> Self:
        await self._run(self._outbox.open())
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            await self.close()
        except Error as failure:
            self._note_unsent(error or failure, failure)
            if error is None:
                raise

    async def _courier(self) -> None:
        try:
            while self._outbox.courier_goes_on():
                await asyncio.sleep(self._outbox.linger)
                await self.flush()
        except Exception as failure:
            self._outbox.courier_goes_on(failure)
