"""What a client's calls share: the servers, the deadline, the retries and the producer IDs."""

import itertools
import os
import random
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.message import Message

from streampca._client.calls.arguments import read_number
from streampca._client.calls.model_cache import ModelCache
from streampca._client.calls.steps import Call, Rpc, Sleep
from streampca._core.errors import (
    AbortedError,
    DeadlineExceededError,
    FailedPreconditionError,
    UnavailableError,
)
from streampca._wire.addresses import read_addresses
from streampca._wire.status import decode_error, proxy_limit, was_reset

DEFAULT_TIMEOUT = 600.0
DEFAULT_RETRY_FOR = 2.0

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_EJECTION_SECONDS = 5.0
_MOST_RESETS = 3
# Jitter must not draw from, and so disturb, a program's seeded generator.
_jitter = random.SystemRandom()


@dataclass(slots=True)
class Producer:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sequence: int = 0


class Session:
    def __init__(self, address: str | Sequence[str], timeout: float, retry_for: float) -> None:
        self.addresses = read_addresses(address)
        self.address = ",".join(self.addresses)
        # Clients start at different servers, so that many short-lived ones spread out too.
        self._turns = itertools.count(_jitter.randrange(len(self.addresses)))
        self._failed_at: dict[str, float] = {}
        self.timeout, self.retry_for = (
            read_number("timeout", timeout),
            read_number("retry_for", retry_for),
        )
        self.is_closed = False
        # How much of a matrix one read may carry. It shrinks when a proxy refuses one.
        self.part_bytes = sys.maxsize
        self._process: int | None = None
        self._idle_producers: list[Producer] = []
        self.models = ModelCache()

    def call(
        self, make: Callable[[], Rpc], timeout: float | None, retry_for: float | None = None
    ) -> Call[Any]:
        """Make an RPC, again and on other servers while it cannot be served, within one deadline.

        Every write carries a request ID or a sequence, so that any RPC is safe to repeat.
        """
        deadline, pause, give_up, resets = self.deadline(timeout), _FIRST_PAUSE, None, 0
        for attempt in itertools.count(1):
            self.check_usable()
            rpc = make()
            # gRPC reads a timeout too large for its clock as one that has passed.
            rpc.timeout, rpc.address = min(deadline - time.monotonic(), 1e8), self._next_address()
            outcome = yield rpc
            if not isinstance(outcome, grpc.RpcError):
                return outcome
            # A proxy resets an upload both when it loses its server and when the upload passes its
            # limit. Only in the second case do further attempts end in the same way.
            resets = resets + 1 if isinstance(rpc.request, Iterator) and was_reset(outcome) else 0
            if resets == _MOST_RESETS:
                evidence = f"it was reset {resets} times, which a proxy's timeout could also cause"
                raise proxy_limit(rpc.address, evidence)
            if resets:
                continue
            error, now = decode_error(outcome, rpc.address), time.monotonic()
            is_unavailable = isinstance(error, UnavailableError) or error.reason == "OVERLOADED"
            # A frozen server shows only as a deadline that passes.
            if is_unavailable or isinstance(error, DeadlineExceededError):
                self._failed_at[rpc.address] = now
            if not (is_unavailable or isinstance(error, AbortedError)):
                raise error
            give_up = give_up or now + (self.retry_for if retry_for is None else retry_for)
            if attempt % len(self.addresses):
                continue  # Every server gets its try before any waiting or giving up.
            if now + pause > min(give_up, deadline):
                raise error
            yield Sleep(_jitter.uniform(pause / 2, pause))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def deadline(self, timeout: float | None) -> float:
        seconds = self.timeout if timeout is None else read_number("timeout", timeout)
        return time.monotonic() + seconds

    def unary(
        self, method: str, request: Message, timeout: float | None, retry_for: float | None = None
    ) -> Call[Any]:
        return self.call(lambda: Rpc(method, request), timeout, retry_for)

    def collect(
        self,
        method: str,
        requests: Callable[[], Iterator[Message]],
        timeout: float | None,
        retry_for: float | None = None,
    ) -> Call[list[Any]]:
        """The replies of a streaming RPC, from the attempt that succeeded."""
        replies: list[Any] = []

        def attempt() -> Rpc:
            replies.clear()
            return Rpc(method, requests(), replies.append)

        yield from self.call(attempt, timeout, retry_for)
        return replies

    def check_usable(self) -> None:
        if self.is_closed:
            message = f"the client of {self.address} is closed"
            raise UnavailableError(message, "CLIENT_CLOSED") from None
        # A forked child would hang on its parent's connection, and repeat its sequence numbers.
        process = os.getpid()
        self._process = self._process or process
        if self._process != process:
            raise FailedPreconditionError(
                "this client was in use before the process forked; make a new one in the child",
                "CLIENT_FORKED",
            )

    def _next_address(self) -> str:
        """Each server in turn, passing over those that failed lately unless all did."""
        if len(self.addresses) == 1:
            return self.addresses[0]
        since = time.monotonic() - _EJECTION_SECONDS
        healthy = [each for each in self.addresses if self._failed_at.get(each, since) <= since]
        if not healthy:
            return min(self.addresses, key=self._failed_at.__getitem__)
        return healthy[next(self._turns) % len(healthy)]

    @contextmanager
    def next_in_sequence(self) -> Iterator[Producer]:
        """A producer for one write, with its sequence moved on.

        The server remembers one number for a producer, where it would keep every request ID. A
        producer's writes must not overtake each other, so each concurrent call has its own.
        """
        try:
            producer = self._idle_producers.pop()
        except IndexError:
            producer = Producer()
        producer.sequence += 1
        try:
            yield producer
        finally:
            self._idle_producers.append(producer)
