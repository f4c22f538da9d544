"""The blocking client: a shell that carries out the steps of each call on the caller's thread."""

import time
from collections.abc import AsyncIterator
from typing import Any, Self, TypeVar

from streampca._client.base import BaseClient, opener
from streampca._client.blocking.monitor import Monitor
from streampca._client.blocking.stream import Stream
from streampca._client.calls.monitor import MonitorState
from streampca._client.calls.steps import END, Call, Compute, Next, Rpc, Sleep, Step
from streampca._client.calls.stream import StreamState
from streampca._client.transport.channel import Exchange
from streampca._core.errors import InvalidArgumentError

T = TypeVar("T")


class Client(BaseClient):
    """A connection to a streampca server. Threads may share it; a forked process makes its own.

    With several addresses, as a list or comma-separated, calls take turns among the servers and
    fail over between them. `credentials` come from the environment unless they are given.

    Each call must end within `timeout` seconds, unless it is given its own. While the server is
    unavailable, a call is retried for `retry_for` seconds, and a retried write counts once.
    """

    stream = opener(StreamState, Stream)
    monitor = opener(MonitorState, Monitor)

    def close(self) -> None:
        self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
