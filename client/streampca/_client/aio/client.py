"""The asyncio client: a shell that carries out the steps of each call without blocking the loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from streampca._client.aio.monitor import AsyncMonitor
from streampca._client.aio.stream import AsyncStream
from streampca._client.calls.decompose import decompose
from streampca._client.calls.fit import fit, fit_transform, merge
from streampca._client.calls.model_files import export_model, import_model
from streampca._client.calls.models import (
    check_access,
    delete_model,
    delete_revision,
    delete_tag,
    get_covariance,
    get_model,
    get_model_info,
    list_models,
    tag,
)
from streampca._client.calls.monitor import MonitorState
from streampca._client.calls.partial_fit import get_last_sequence, partial_fit
from streampca._client.calls.score import get_drift, score
from streampca._client.calls.session import DEFAULT_RETRY_FOR, DEFAULT_TIMEOUT, Session
from streampca._client.calls.steps import END, AsyncRunner, Call, Compute, Next, Rpc, Sleep, Step
from streampca._client.calls.stream import StreamState
from streampca._client.calls.transform import inverse_transform, transform
from streampca._client.transport.channel import Exchange, endpoints
from streampca._client.transport.credentials import Credentials
from streampca._wire.addresses import DEFAULT_ADDRESS
from streampca.v1.pca_pb2_grpc import PcaServiceStub

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def _method(
    call: Callable[Concatenate[Session, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(call(self._session, *args, **kwargs))

    return method


def _opener(
    make: Callable[Concatenate[Session, P], S], shell: Callable[[AsyncRunner, S], T]
) -> Callable[Concatenate["AsyncClient", P], T]:
    def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return shell(self._run, make(self._session, *args, **kwargs))

    method.__doc__ = shell.__doc__
    return method


class AsyncClient:
    """`Client` for asyncio, with the same arguments and methods. It belongs to one event loop."""

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        *,
        credentials: Credentials | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        retry_for: float = DEFAULT_RETRY_FOR,
    ) -> None:
        self._session = Session(address, timeout, retry_for)
        self._endpoints = endpoints(self._session.addresses, credentials)
        self._channels: dict[str, tuple[grpc.aio.Channel, PcaServiceStub]] = {}

    fit = _method(fit)
    fit_transform = _method(fit_transform)
    partial_fit = _method(partial_fit)
    merge = _method(merge)
    decompose = _method(decompose)
    stream = _opener(StreamState, AsyncStream)
    transform = _method(transform)
    inverse_transform = _method(inverse_transform)
    score = _method(score)
    monitor = _opener(MonitorState, AsyncMonitor)
    get_drift = _method(get_drift)
    get_last_sequence = _method(get_last_sequence)
    get_model = _method(get_model)
    get_model_info = _method(get_model_info)
    get_covariance = _method(get_covariance)
    list_models = _method(list_models)
    delete_model = _method(delete_model)
    delete_revision = _method(delete_revision)
    tag = _method(tag)
    delete_tag = _method(delete_tag)
    export_model = _method(export_model)
    import_model = _method(import_model)
    check_access = _method(check_access)

    @property
    def address(self) -> str:
        return self._session.address

    async def close(self) -> None:
        self._session.is_closed = True
        for endpoint in self._endpoints.values():
            endpoint.channel.close()
        for channel, _ in self._channels.values():
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncClient({self.address!r})"

    def _stub(self, address: str) -> PcaServiceStub:
        # A channel binds to the loop that is current when it is made, so wait for the first call.
        if address not in self._channels:
            channel = self._endpoints[address].open_channel(grpc.aio)
            self._channels[address] = channel, PcaServiceStub(channel)
        return self._channels[address][1]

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
        method = getattr(self._stub(step.address), step.method)
        rpc = method(
            step.request, timeout=step.timeout, metadata=self._endpoints[step.address].metadata
        )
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
