"""The blocking client: a shell that carries out the steps of each call on the caller's thread."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from streampca.addresses import DEFAULT_ADDRESS
from streampca.blocking.monitor import Monitor
from streampca.blocking.stream import Stream
from streampca.calls import files, learning, managing, projecting, scoring, solving
from streampca.calls.outbox import Outbox
from streampca.calls.session import (
    DEFAULT_RETRY_FOR,
    DEFAULT_TIMEOUT,
    Session,
)
from streampca.calls.steps import END, Call, Compute, Next, Rpc, Runner, Sleep, Step
from streampca.calls.watching import Watch
from streampca.credentials import Credentials
from streampca.errors import InvalidArgumentError
from streampca.transport import Exchange, endpoints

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

    With several addresses, as a list or apart by commas, calls take turns among the servers and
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

    fit = _method(learning.fit)
    fit_transform = _method(learning.fit_transform)
    partial_fit = _method(learning.partial_fit)
    merge = _method(learning.merge)
    decompose = _method(solving.decompose)
    stream = _opener(Outbox, Stream)
    transform = _method(projecting.transform)
    inverse_transform = _method(projecting.inverse_transform)
    score = _method(scoring.score)
    monitor = _opener(Watch, Monitor)
    get_drift = _method(scoring.get_drift)
    get_last_sequence = _method(learning.get_last_sequence)
    get_model = _method(managing.get_model)
    get_model_info = _method(managing.get_model_info)
    get_covariance = _method(managing.get_covariance)
    list_models = _method(managing.list_models)
    delete_model = _method(managing.delete_model)
    delete_revision = _method(managing.delete_revision)
    tag = _method(managing.tag)
    delete_tag = _method(managing.delete_tag)
    export_model = _method(files.export_model)
    import_model = _method(files.import_model)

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
                    carried = endpoint.lines.carry(step)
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
