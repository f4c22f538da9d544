"""The asyncio client: a shell that carries out the steps of each call without blocking the loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self, TypeVar

import grpc

from streampca._client.aio.monitor import AsyncMonitor
from streampca._client.aio.stream import AsyncStream
from streampca._client.base import BaseClient, opener, raise_first, stream_opener
from streampca._client.calls.monitor import MonitorState
from streampca._client.calls.steps import END, Call, Compute, Next, Rpc, Sleep, Step
from streampca._client.calls.stream import StreamState
from streampca._client.transport.channel import Exchange
from streampca._core.errors import Error

T = TypeVar("T")


class AsyncClient(BaseClient):
    """`Client` for asyncio, with the same arguments and methods. It belongs to one event loop."""

    _is_async = True
    stream = stream_opener(StreamState, AsyncStream)
    monitor = opener(MonitorState, AsyncMonitor)

    async def close(self) -> None:
        """Deliver and close the streams, and disconnect. Raises if any rows are left behind."""
        raise_first(await self._close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        raise_first(await self._close(), error)

    async def _close(self) -> list[Error]:
        try:
            return [
                failure
                for stream in self._open_streams()
                for failure in await stream._close(with_client=True)
            ]
        finally:
            self._disconnect()
            for endpoint in self._endpoints.values():
                await endpoint.close_async_channel()

    async def _run(self, call: Call[T]) -> T:
        try:
            step = next(call)
            while True:
                step = call.send(await self._perform(step))
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            call.close()

    async def _perform(self, step: Step) -> Any:
        match step:
            case Rpc(request=Iterator()):
                return await self._upload(step)
            case Rpc():
                return await self._exchange(step)
            case Compute():
                return await asyncio.to_thread(step.work)
            case Next(source=AsyncIterator() as source):
                return await anext(source, END)
            case Next():
                await asyncio.sleep(0)  # A long iterator must not keep other tasks waiting.
                return next(step.source, END)
            case Sleep():
                await asyncio.sleep(step.seconds)

    async def _upload(self, step: Rpc) -> Any:
        """Stream requests from a thread.

        If a call ends while it is writing, grpc.aio reports INTERNAL in place of the status.
        """
        exchange = Exchange(self._endpoints[step.address], step)
        try:
            return await asyncio.to_thread(exchange.run)
        except ValueError:
            self._session.check_usable()  # gRPC's word for a channel closed meanwhile.
            raise
        finally:
            exchange.cancel()

    async def _exchange(self, step: Rpc) -> Any:
        endpoint = self._endpoints[step.address]
        method = getattr(endpoint.async_stub, step.method)
        rpc = method(step.request, timeout=step.timeout, metadata=endpoint.metadata)
        try:
            if step.on_reply is None:
                return await rpc
            async for reply in rpc:
                step.on_reply(reply)
        except grpc.RpcError as failure:
            return failure
        except asyncio.CancelledError:
            # Closing a channel cancels its calls, which must not pass for the task's cancellation.
            if (task := asyncio.current_task()) and not task.cancelling():
                self._session.check_usable()
            raise
        finally:
            rpc.cancel()
