"""Sending rows in the background."""

import asyncio
from typing import Any, Self

from streampca._client.calls.steps import AsyncRunner
from streampca._client.calls.stream import StreamCounts, StreamState
from streampca._client.tables import read_table
from streampca._core.errors import Error


class AsyncStream(StreamCounts):
    """`Stream` for asyncio. Leaving its `async with` block waits for all the rows sent."""

    def __init__(self, run: AsyncRunner, state: StreamState) -> None:
        self._run, self._state = run, state
        self._delivering = asyncio.Lock()
        self._sender: asyncio.Task[None] | None = None

    async def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        if self._state.must_wait:
            await self.flush()
        table, state = read_table(rows), self._state
        try:
            if state.is_quick(table):
                state.add(table, sample_weight)
            else:
                await asyncio.to_thread(state.add, table, sample_weight)
        finally:
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._send_in_background())

    async def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        async with self._delivering:
            await self._run(self._state.deliver())

    async def close(self) -> None:
        self._state.close()
        if self._sender is not None:
            self._sender.cancel()
        await self.flush()

    async def __aenter__(self) -> Self:
        await self._run(self._state.open())
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            await self.close()
        except Error as failure:
            self._note_unsent(error or failure, failure)
            if error is None:
                raise

    async def _send_in_background(self) -> None:
        try:
            while self._state.sender_continues():
                await asyncio.sleep(self._state.linger)
                await self.flush()
        except Exception as failure:
            self._state.sender_continues(failure)
