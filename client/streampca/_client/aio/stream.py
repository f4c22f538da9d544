"""Sending rows in the background."""

import asyncio
from typing import Any, Self

from streampca._client.base import raise_first
from streampca._client.calls.steps import AsyncRunner, Runner
from streampca._client.calls.stream import BaseStream, StreamState
from streampca._client.tables import Table, read_table
from streampca._core.errors import Error, InvalidArgumentError


class AsyncStream(BaseStream):
    """`Stream` for asyncio. Closing it, or its client, waits for all the rows sent."""

    def __init__(self, run: AsyncRunner, state: StreamState, run_blocking: Runner) -> None:
        super().__init__(state, run_blocking)
        self._run = run
        self._turn = asyncio.Lock()
        self._sender: asyncio.Task[None] | None = None

    async def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        state, table = self._state, read_table(rows)
        state.check_not_forked()
        if not state.is_opened:
            await self._finds_model()
        if state.must_wait:
            await self.flush()
        was_provisional = state.is_provisional
        try:
            await self._add(table, sample_weight)
        except InvalidArgumentError:
            if not (was_provisional and await self._finds_model()):
                raise
            await self._add(table, sample_weight)

    async def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        self._state.check_not_forked()
        async with self._turn:
            await self._run(self._state.deliver())

    async def close(self) -> None:
        raise_first(await self._close())

    async def __aenter__(self) -> Self:
        async with self._turn:
            await self._run(self._state.open())
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        raise_first(await self._close(), error)

    async def _close(self, *, with_client: bool = False) -> list[Error]:
        if self._state.is_forked:
            return []  # The rows are the parent's to deliver.
        self._state.close()
        if self._sender is not None:
            self._sender.cancel()
        async with self._turn:
            failures: list[Error] = await self._run(
                self._state.deliver_last(with_client=with_client)
            )
        return failures

    async def _finds_model(self) -> bool:
        async with self._turn:
            await self._run(self._state.look_for_model())
        return not self._state.is_provisional

    async def _add(self, table: Table, sample_weight: Any) -> None:
        state = self._state
        if state.needs_model(table):
            async with self._turn:
                await self._run(state.create_model(table, sample_weight))
        try:
            if state.is_quick(table):
                state.add(table, sample_weight, self._at_exit)
            else:
                await asyncio.to_thread(state.add, table, sample_weight, self._at_exit)
        finally:
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._send_in_background())

    async def _send_in_background(self) -> None:
        try:
            while self._state.sender_continues():
                await asyncio.sleep(self._state.linger)
                await self.flush()
        except Exception as failure:
            self._state.sender_continues(failure)
        except asyncio.CancelledError:
            # As it ends, `asyncio.run` cancels the tasks that are left, and waits for them.
            if not self._state.is_closed:
                async with self._turn:
                    await self._run(self._state.deliver_or_log())
            raise
