"""The blocking client: a shell that carries out the steps of each call on the caller's thread."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from streampca._client.blocking.monitor import Monitor
from streampca._client.blocking.stream import Stream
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
from streampca._client.calls.steps import END, Call, Compute, Next, Rpc, Runner, Sleep, Step
from streampca._client.calls.stream import StreamState
from streampca._client.calls.transform import inverse_transform, transform
from streampca._client.transport.channel import Exchange, endpoints
from streampca._client.transport.credentials import Credentials
from streampca._core.errors import InvalidArgumentError
from streampca._wire.addresses import DEFAULT_ADDRESS

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def _method(
    call: Callable[Concatenate[Session, P], Call[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(call)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(call(self._session, *args, **kwargs))

    return method


def _opener(
    make: Callable[Concatenate[Session, P], S], shell: Callable[[Runner, S], T]
) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return shell(self._run, make(self._session, *args, **kwargs))

    method.__doc__ = shell.__doc__
    return method


class Client:
    """A connection to a streampca server. Threads may share it; a forked process makes its own.

    With several addresses, as a list or comma-separated, calls take turns among the servers and
    fail over between them. `credentials` come from the environment unless they are given.

    Each call must end within `timeout` seconds, unless it is given its own. While the server is
    unavailable, a call is retried for `retry_for` seconds, and a retried write counts once.
    """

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

    fit = _method(fit)
    fit_transform = _method(fit_transform)
    partial_fit = _method(partial_fit)
    merge = _method(merge)
    decompose = _method(decompose)
    stream = _opener(StreamState, Stream)
    transform = _method(transform)
    inverse_transform = _method(inverse_transform)
    score = _method(score)
    monitor = _opener(MonitorState, Monitor)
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

    def close(self) -> None:
        self._session.is_closed = True
        for endpoint in self._endpoints.values():
            endpoint.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.address!r})"

    def _run(self, call: Call[T]) -> T:
        try:
            step = next(call)
            while True:
                step = call.send(self._perform(step))
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            call.close()

    def _perform(self, step: Step) -> Any:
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
