"""The asyncio client: a shell that carries out the steps of each call without blocking the loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from streampca.calls import learning, managing, projecting
from streampca.calls.outbox import Outbox, Progress
from streampca.calls.session import (
    CHANNEL_OPTIONS,
    DEFAULT_ADDRESS,
    DEFAULT_RETRY_FOR,
    DEFAULT_TIMEOUT,
    Session,
)
from streampca.calls.steps import END, Call, Compute, Next, Rpc, Sleep, Step
from streampca.errors import Error
from streampca.tables import read_table
from streampca.v1.pca_pb2_grpc import PcaServiceStub

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    call: Callable[Concatenate[Session, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(call(self._session, *args, **kwargs))

    return method


def _stream_method(
    make: Callable[Concatenate[Session, P], Outbox],
) -> Callable[Concatenate["AsyncClient", P], "AsyncStream"]:
    def stream(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> "AsyncStream":
        """An `AsyncStream` to a model, for `async with`, with the options of `partial_fit`."""
        return AsyncStream(self, make(self._session, *args, **kwargs))

    return stream


class AsyncClient:
    """`Client` for asyncio, with the same arguments and methods. It belongs to one event loop."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        retry_for: float = DEFAULT_RETRY_FOR,
    ) -> None:
        self._session = Session(address, timeout, retry_for)
        self._channel: grpc.aio.Channel | None = None

    fit = _method(learning.fit)
    fit_transform = _method(learning.fit_transform)
    partial_fit = _method(learning.partial_fit)
    merge = _method(learning.merge)
    stream = _stream_method(Outbox)
    transform = _method(projecting.transform)
    inverse_transform = _method(projecting.inverse_transform)
    get_model = _method(managing.get_model)
    get_model_info = _method(managing.get_model_info)
    get_covariance = _method(managing.get_covariance)
    list_models = _method(managing.list_models)
    delete_model = _method(managing.delete_model)
    delete_revision = _method(managing.delete_revision)
    tag = _method(managing.tag)
    delete_tag = _method(managing.delete_tag)

    @property
    def address(self) -> str:
        return self._session.address

    async def close(self) -> None:
        self._session.is_closed = True
        if self._channel is not None:
            await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncClient({self.address!r})"

    @cached_property
    def _stub(self) -> PcaServiceStub:
        # A channel binds to the loop that is current when it is made, so wait for the first call.
        self._channel = grpc.aio.insecure_channel(self.address, CHANNEL_OPTIONS)
        return PcaServiceStub(self._channel)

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

    async def _exchange(self, step: Rpc) -> Any:
        rpc = getattr(self._stub, step.method)(step.request, timeout=step.timeout)
        try:
            if step.on_reply is None:
                return await rpc
            async for reply in rpc:
                step.on_reply(reply)
        except grpc.RpcError as failure:
            return failure
        finally:
            rpc.cancel()


class AsyncStream(Progress):
    """`Stream` for asyncio. Leaving its `async with` block waits for all the rows sent."""

    def __init__(self, client: AsyncClient, outbox: Outbox) -> None:
        self._client, self._outbox = client, outbox
        self._delivering = asyncio.Lock()
        self._courier_task: asyncio.Task[None] | None = None

    async def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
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
            await self._client._run(self._outbox.deliver())

    async def close(self) -> None:
        self._outbox.close()
        if self._courier_task is not None:
            self._courier_task.cancel()
        await self.flush()

    async def __aenter__(self) -> Self:
        await self._client._run(self._outbox.open())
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
