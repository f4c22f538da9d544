"""The incoming side of a call, which the server can interrupt to shut down or to shed load."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

from streampca._core.errors import Error, InvalidArgumentError, UnavailableError

M = TypeVar("M", bound=Message)
# How long a shutdown waits for the next message of a transfer that is under way.
_DRAIN_IDLE_SECONDS = 1.0


class RequestStream(Generic[M]):
    def __init__(self, read: Callable[[], Awaitable[M | None]]) -> None:
        self._read = read
        self._waiting: tuple[asyncio.Task[Any], float] | None = None
        self._interruption: Error | None = None
        self.is_draining = False

    async def only(self) -> M:
        """The request of a call that is not a stream."""
        if (message := await self.receive()) is None:
            raise InvalidArgumentError("the call has no request", "INVALID_MESSAGE")
        return message

    async def header(self) -> Any:
        message = await self.receive()
        if message is None or message.WhichOneof("step") != "header":
            got = "an empty stream" if message is None else _step(message)
            raise InvalidArgumentError(
                f"a stream must begin with `header`; got {got}", "INVALID_STREAM"
            )
        return message.header  # type: ignore[attr-defined]

    async def __aiter__(self) -> AsyncIterator[M]:
        """The messages after the header."""
        while (message := await self.receive()) is not None:
            if message.WhichOneof("step") in ("header", None):
                raise InvalidArgumentError(
                    f"data must follow the header; got {_step(message)}", "INVALID_STREAM"
                )
            yield message

    def drain(self) -> None:
        """Called over and over during a shutdown. Ends the stream once it has gone quiet."""
        self.is_draining = True
        self.interrupt(shutting_down(), _DRAIN_IDLE_SECONDS)

    def interrupt(self, error: Error, after_seconds: float = 0) -> bool:
        """Raise `error` in the call, if it has been waiting that long for a message."""
        if (
            not self._waiting
            or self._interruption
            or time.monotonic() - self._waiting[1] < after_seconds
        ):
            return False
        self._interruption = error
        return self._waiting[0].cancel()

    async def receive(self) -> M | None:
        """The next message of any kind, or None at the end."""
        task = asyncio.current_task()
        assert task is not None
        self._waiting = task, time.monotonic()
        try:
            return await self._read()
        except asyncio.CancelledError:
            if self._interruption and not task.uncancel():
                raise self._interruption from None
            raise
        finally:
            self._waiting = None


def shutting_down() -> UnavailableError:
    return UnavailableError("the server is shutting down; connect again", "SHUTTING_DOWN")


def _step(message: Message) -> str:
    step = message.WhichOneof("step")
    return f"`{step}`" if step else "an empty message"
