"""Bounds on the calls under way and on the memory that they hold."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from streampca._core.errors import ResourceExhaustedError
from streampca_server import metrics

T = TypeVar("T")
# So little is bounded well enough by the number of calls, and must not wait for large transfers.
_SMALL_BYTES = 64 << 10
# A message's size is unknown until all of it is in memory, so only so many requests are let in at
# once. One that is slow to arrive gives up its place.
_MOST_ARRIVING, _ARRIVAL_SECONDS = 12, 2.0


def overloaded(what: str) -> ResourceExhaustedError:
    return ResourceExhaustedError(f"the server is at its limit of {what}; try again", "OVERLOADED")


def hold(purpose: str, nbytes: int) -> None:
    """`Permit.hold` for the call that is being served."""
    current_permit.get().hold(purpose, nbytes)


class AdmissionController:
    def __init__(self, limits: Mapping[str, int], max_bytes: int) -> None:
        """`limits` has the most calls of each kind that may be open at once."""
        self._limits = limits
        self.open = dict.fromkeys(self._limits, 0)
        self.max_bytes, self.held_bytes = max_bytes, 0
        self.refuse_until = 0.0
        self._arriving: dict[object, float] = {}
        self._queue: deque[asyncio.Future[None]] = deque()
        for kind in self.open:
            metrics.OPEN_CALLS.labels(kind).set_function(lambda kind=kind: self.open[kind])  # type: ignore[misc]
        metrics.BYTES_IN_FLIGHT.set_function(lambda: self.held_bytes)

    def admit(self, kind: str) -> "Permit":
        if self.open[kind] >= self._limits[kind]:
            raise overloaded(f"{self._limits[kind]:,} {kind} calls")
        if self.refuse_until and time.monotonic() < self.refuse_until:
            raise overloaded("memory")
        return Permit(self, kind)

    async def in_turn(self, receive: Callable[[], Awaitable[T]]) -> T:
        """Until its turn, HTTP/2 flow control keeps most of a large request at the sender."""
        while len(self._arriving) >= _MOST_ARRIVING:
            oldest, since = next(iter(self._arriving.items()))
            if (left := since + _ARRIVAL_SECONDS - time.monotonic()) <= 0:
                del self._arriving[oldest]
                break
            self._queue.append(turn := asyncio.get_running_loop().create_future())
            with suppress(TimeoutError):
                await asyncio.wait_for(turn, left)
        self._arriving[place := object()] = time.monotonic()
        try:
            return await receive()
        finally:
            self._arriving.pop(place, None)
            while self._queue:
                if not (turn := self._queue.popleft()).done():
                    turn.set_result(None)
                    break


class Permit:
    """One call's share of the load."""

    def __init__(self, controller: AdmissionController, kind: str) -> None:
        self._controller, self._kind = controller, kind
        self._held: dict[str, int] = {}
        # That of the call within which this one is served, if any.
        self._outer = current_permit.get(None)
        self._is_sending = self._is_closed = False
        controller.open[kind] += 1

    def hold(self, purpose: str, nbytes: int, *, may_refuse: bool = True) -> None:
        """Say how much the call now holds for a purpose. A call on its own may pass the limit."""
        controller, nbytes = self._controller, nbytes if nbytes > _SMALL_BYTES else 0
        growth = nbytes - self._held.get(purpose, 0)
        if not growth or self._is_closed:
            return
        is_alone = controller.held_bytes == self._own_bytes()
        if (
            may_refuse
            and growth > 0
            and controller.held_bytes + growth > controller.max_bytes
            and not is_alone
        ):
            raise overloaded(f"{controller.max_bytes >> 20:,} MiB in flight")
        controller.held_bytes += growth
        self._held[purpose] = nbytes

    def keep_until_sent(self) -> None:
        """Put `close` off: gRPC sends a unary reply after its handler returns, in the same task."""
        if self._held.get("reply") and (task := asyncio.current_task()):
            self._is_sending = True
            task.add_done_callback(lambda _: self._release())

    def close(self) -> None:
        if not self._is_sending:
            self._release()

    def _own_bytes(self) -> int:
        return sum(self._held.values()) + (self._outer._own_bytes() if self._outer else 0)

    def _release(self) -> None:
        self._controller.open[self._kind] -= 1
        self._controller.held_bytes -= sum(self._held.values())
        self._is_closed = True


current_permit: ContextVar[Permit] = ContextVar("current_permit")
