"""What the blocking and the asyncio client share: their arguments, methods and streams."""

import itertools
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, overload
from weakref import WeakValueDictionary

from streampca._client.calls import models
from streampca._client.calls.decompose import decompose
from streampca._client.calls.fit import fit, fit_transform, merge
from streampca._client.calls.model_files import export_model, import_model
from streampca._client.calls.partial_fit import get_last_sequence, partial_fit
from streampca._client.calls.score import get_drift, score
from streampca._client.calls.session import DEFAULT_RETRY_FOR, DEFAULT_TIMEOUT, Session
from streampca._client.calls.steps import END, Call, Compute, Next, Rpc, Runner, Sleep, Step
from streampca._client.calls.transform import inverse_transform, transform
from streampca._client.transport.channel import Exchange, endpoints
from streampca._client.transport.credentials import Credentials
from streampca._core.errors import Error, InvalidArgumentError
from streampca._wire.addresses import DEFAULT_ADDRESS

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


class _Awaiting(Protocol):
    async def close(self) -> None: ...


class _Call(Generic[P, T]):
    """Makes a call a method: a plain function or, for the asyncio client, a coroutine one."""

    def __init__(self, call: Callable[Concatenate[Session, P], Call[T]]) -> None:
        @wraps(call)
        def blocking(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client._run(call(client._session, *args, **kwargs))

        @wraps(call)
        async def awaiting(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return await blocking(client, *args, **kwargs)

        self._forms: tuple[Any, Any] = blocking, awaiting

    @overload
    def __get__(self, client: _Awaiting, owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: Any, owner: Any) -> Callable[P, T]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        return self._forms[owner._is_async].__get__(client, owner)


def opener(
    make: Callable[Concatenate[Session, P], S], shell: Callable[[Any, S], T]
) -> Callable[Concatenate[Any, P], T]:
    """A method that makes a monitor's state, and returns it in its shell."""

    def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return shell(client._run, make(client._session, *args, **kwargs))

    method.__doc__ = shell.__doc__
    return method


def stream_opener(
    make: Callable[Concatenate[Session, P], S], shell: Callable[[Any, S, Runner], T]
) -> Callable[Concatenate[Any, P], T]:
    """As `opener`, for a stream, which its client has to deliver before it closes."""

    def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        stream = shell(client._run, make(client._session, *args, **kwargs), client._run_blocking)
        client._streams[next(client._stream_numbers)] = stream
        return stream

    method.__doc__ = shell.__doc__
    return method


def raise_first(failures: Sequence[Error], raised: BaseException | None = None) -> None:
    """Raise the first failure with the notes of the rest, unless an exception is on its way."""
    if not failures:
        return
    first = raised or failures[0]
    for failure in failures:
        if failure is not first:
            first.add_note(failure.__notes__[-1])
    if raised is None:
        raise first


class BaseClient:
    _is_async = False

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
        # A stream with rows waiting is kept alive by its hook for the program's end.
        self._streams: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._stream_numbers = itertools.count()

    fit = _Call(fit)
    fit_transform = _Call(fit_transform)
    partial_fit = _Call(partial_fit)
    merge = _Call(merge)
    decompose = _Call(decompose)
    transform = _Call(transform)
    inverse_transform = _Call(inverse_transform)
    score = _Call(score)
    get_drift = _Call(get_drift)
    get_last_sequence = _Call(get_last_sequence)
    get_model = _Call(models.get_model)
    get_model_info = _Call(models.get_model_info)
    get_covariance = _Call(models.get_covariance)
    list_models = _Call(models.list_models)
    delete_model = _Call(models.delete_model)
    delete_revision = _Call(models.delete_revision)
    tag = _Call(models.tag)
    delete_tag = _Call(models.delete_tag)
    export_model = _Call(export_model)
    import_model = _Call(import_model)
    check_access = _Call(models.check_access)

    @property
    def address(self) -> str:
        return self._session.address

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address!r})"

    def _open_streams(self) -> list[Any]:
        # `valuerefs` copies in one step, so other threads may go on opening streams.
        streams = (reference() for reference in self._streams.valuerefs())
        return [stream for stream in streams if stream and not stream._state.is_settled]

    def _run_blocking(self, call: Call[T]) -> T:
        """Carry out a call on this thread. The asyncio client needs it once its loop has ended."""
        try:
            step = next(call)
            while True:
                step = call.send(self._perform_blocking(step))
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            call.close()

    def _perform_blocking(self, step: Step) -> Any:
        match step:
            case Rpc():
                endpoint = self._endpoints[step.address]
                try:
                    carried = endpoint.call_streams.carry(step)
                    return Exchange(endpoint, step).run() if carried is None else carried
                except ValueError:
                    self._session.check_usable()  # gRPC's word for a channel closed meanwhile.
                    raise
            case Compute():
                return step.work()
            case Next(source=AsyncIterator()):
                raise InvalidArgumentError("an async iterator needs AsyncClient", "INVALID_DATA")
            case Next():
                return next(step.source, END)
            case Sleep():
                time.sleep(step.seconds)

    def _disconnect(self) -> None:
        self._session.is_closed = True
        for endpoint in self._endpoints.values():
            endpoint.channel.close()
