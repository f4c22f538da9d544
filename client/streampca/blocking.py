"""The blocking client: a shell that carries out the steps of each call on the caller's thread."""

import threading
import time
from collections.abc import AsyncIterator, Callable
from functools import wraps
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
from streampca.errors import Error, InvalidArgumentError
from streampca.tables import read_table
from streampca.v1.pca_pb2_grpc import PcaServiceStub

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    call: Callable[Concatenate[Session, P], Call[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(call)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(call(self._session, *args, **kwargs))

    return method


def _stream_method(
    make: Callable[Concatenate[Session, P], Outbox],
) -> Callable[Concatenate["Client", P], "Stream"]:
    def stream(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> "Stream":
        """Open a `Stream` to a model, with the options of `partial_fit`."""
        return Stream(self, make(self._session, *args, **kwargs))

    return stream


class Client:
    """A connection to a streampca server. Threads may share it; a forked process makes its own.

    Each call must end within `timeout` seconds, unless it is given its own. While the server is
    unavailable, a call is retried for `retry_for` seconds, and a retried write counts once.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        retry_for: float = DEFAULT_RETRY_FOR,
    ) -> None:
        self._session = Session(address, timeout, retry_for)
        self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = PcaServiceStub(self._channel)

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

    def close(self) -> None:
        self._session.is_closed = True
        self._channel.close()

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
                return self._exchange(step)
            case Compute():
                return step.work()
            case Next(source=AsyncIterator()):
                raise InvalidArgumentError("an async iterator needs AsyncClient", "INVALID_DATA")
            case Next():
                return next(step.source, END)
            case Sleep():
                time.sleep(step.seconds)

    def _exchange(self, step: Rpc) -> Any:
        try:
            answer = getattr(self._stub, step.method)(step.request, timeout=step.timeout)
            if step.on_reply is None:
                return answer
            try:
                for reply in answer:
                    step.on_reply(reply)
            finally:
                answer.cancel()
        except grpc.RpcError as failure:
            return failure


class Stream(Progress):
    """Sends rows to a model in the background. Leaving its `with` block waits for all of them.

    It rides out a server that is away for up to `retry_for` seconds, 60 by default. After that,
    `send` or `flush` raises, the rows taken so far are kept, and the next call tries again.
    """

    def __init__(self, client: Client, outbox: Outbox) -> None:
        self._client, self._outbox = client, outbox
        self._delivering = threading.Lock()
        self._closed = threading.Event()
        client._run(outbox.open())

    def send(self, rows: Any, sample_weight: Any = None) -> None:
        """Take a row or a batch, which the caller may then reuse. If this raises, it took none."""
        if self._outbox.add(read_table(rows), sample_weight):
            threading.Thread(target=self._courier, name="streampca-stream").start()

    def flush(self) -> None:
        """Wait until every row sent so far is on the server's disk."""
        with self._delivering:
            self._client._run(self._outbox.deliver())

    def close(self) -> None:
        self._outbox.close()
        self._closed.set()
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self.close()
        except Error as failure:
            self._note_unsent(error or failure, failure)
            if error is None:
                raise

    def _courier(self) -> None:
        try:
            while self._outbox.courier_goes_on() and not self._closed.wait(self._outbox.linger):
                self.flush()
        except Exception as failure:
            self._outbox.courier_goes_on(failure)
