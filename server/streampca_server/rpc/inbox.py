"""The incoming side of a stream, which a server that is shutting down can interrupt."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

from streampca.errors import InvalidArgumentError, UnavailableError

M = TypeVar("M", bound=Message)
# How long a shutdown waits for the next message of a transfer that is under way.
_PATIENCE_SECONDS = 1.0


class Inbox(Generic[M]):
    def __init__(self, read: Callable[[], Awaitable[M | None]]) -> None:
        self._read = read
        self._waiting: tuple[asyncio.Task[Any], float] | None = None
        self._interrupted = False
        self.is_draining = False

    async def header(self) -> Any:
        message = await self._next()
        if message is None or message.WhichOneof("step") != "header":
            got = "an empty stream" if message is None else _step(message)
            raise InvalidArgumentError(
                f"a stream must begin with `header`; got {got}", "INVALID_STREAM"
            )
        return message.header  # type: ignore[attr-defined]

    def __aiter__(self) -> "Inbox[M]":
        return self

    async def __anext__(self) -> M:
        """The next message after the header."""
        message = await self._next()
        if message is None:
            raise StopAsyncIteration
        if message.WhichOneof("step") in ("header", None):
            raise InvalidArgumentError(
                f"data must follow the header; got {_step(message)}", "INVALID_STREAM"
            )
        return message

    def drain(self) -> None:
        """Called over and over during a shutdown. Ends the stream once it has gone quiet."""
        self.is_draining = True
        if self._waiting and not self._interrupted:
            task, since = self._waiting
            if time.monotonic() - since > _PATIENCE_SECONDS:
                self._interrupted = task.cancel()

    async def _next(self) -> M | None:
        task = asyncio.current_task()
        assert task is not None
        self._waiting = task, time.monotonic()
        try:
            return await self._read()
        except asyncio.CancelledError:
            if self._interrupted and not task.uncancel():
                raise shutting_down() from None
            raise
        finally:
            self._waiting = None


def shutting_down() -> UnavailableError:
    return UnavailableError("the server is shutting down; connect again", "SHUTTING_DOWN")


def _step(message: Message) -> str:
    step = message.WhichOneof("step")
    return f"`{step}`" if step else "an empty message"
