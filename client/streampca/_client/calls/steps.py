"""What a call can ask its shell to do."""

from collections.abc import Awaitable, Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from google.protobuf.message import Message

T = TypeVar("T")
END: Final = object()


@dataclass(slots=True)
class Rpc:
    """Make one RPC. Gives its reply or its RpcError. Streamed replies go to `on_reply`."""

    method: str
    request: Message | Iterator[Message]
    on_reply: Callable[[Any], None] | None = None
    timeout: float | None = None
    address: str = ""


@dataclass(slots=True)
class Sleep:
    seconds: float


@dataclass(slots=True)
class Compute:
    """Run work that is too long for an event loop. Gives its result."""

    work: Callable[[], Any]


@dataclass(slots=True)
class Next:
    """Give the next item of the caller's iterator, blocking or asynchronous, or END."""

    source: Any


Step = Rpc | Sleep | Compute | Next
Call = Generator[Step, Any, T]
Runner = Callable[[Call[Any]], Any]
AsyncRunner = Callable[[Call[Any]], Awaitable[Any]]
