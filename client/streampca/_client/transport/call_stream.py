"""Open streams that carry small calls one at a time, for a caller who makes many.

Setting up an RPC takes gRPC as long as the round trip itself. Nothing else changes: every call is
safe to repeat, so one that a stream fails to carry is simply made as an RPC of its own.
"""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

import grpc
from google.protobuf.message import Message

from streampca._client.calls.steps import Rpc
from streampca._wire.status import was_reset
from streampca.v1 import pca_pb2 as pb

# The field of CallStream's messages for each RPC that it can carry.
_FIELDS = {
    field.message_type.name.removesuffix("Request"): field.name
    for field in pb.CallStreamRequest.DESCRIPTOR.fields
    if field.message_type
}
# A stream opens once calls come this close together, and closes after as long without one.
_IDLE_SECONDS = 0.25
# Streams are renewed, so that a balancer in between can move the caller.
_LIFE_SECONDS = 30.0
# And before they have carried the 1 MiB that nginx allows one request by default.
_LIFE_BYTES = 900 << 10
_CALLS_BEFORE_OPENING = 3
# Nothing checks the deadline while flow control holds up a request, so requests must be small.
_LARGEST_REQUEST = 64 << 10
_FRAMING_BYTES = 10
# Failures of the stream itself, which say nothing of the call.
_BROKEN = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.UNKNOWN,
}


class CallStreamPool:
    """As many streams to one server as there are threads calling at once."""

    def __init__(self, open_stream: Any, metadata: Any) -> None:
        self._open_stream, self._metadata = open_stream, metadata
        self._idle: list[_CallStream] = []
        self._last_call, self._streak = 0.0, 0

    def carry(self, step: Rpc) -> Any:
        """The reply or the RpcError, or None if the call is still to be made."""
        if step.method not in _FIELDS or step.timeout is None or step.timeout <= 0:
            return None
        assert isinstance(step.request, Message)
        if (nbytes := step.request.ByteSize()) > _LARGEST_REQUEST:
            return None
        now = time.monotonic()
        self._streak = self._streak + 1 if now - self._last_call < _IDLE_SECONDS else 0
        self._last_call = now
        if self._streak < _CALLS_BEFORE_OPENING:
            return None
        stream, deadline = self._take(), now + step.timeout
        stream.nbytes += nbytes + _FRAMING_BYTES
        try:
            reply = stream.call(_FIELDS[step.method], step.request, deadline)
        except grpc.RpcError as failure:
            if failure.code() not in _BROKEN and not was_reset(failure):
                return failure
            self._streak, step.timeout = 0, deadline - time.monotonic()
            return None
        self._idle.append(stream)
        return reply

    def _take(self) -> "_CallStream":
        while True:
            try:
                stream = self._idle.pop()
            except IndexError:
                return _CallStream(self._open_stream, self._metadata)
            if stream.in_use.acquire(blocking=False):
                return stream


class _CallStream:
    def __init__(self, open_stream: Any, metadata: Any) -> None:
        # Held by the caller who has the stream, or for good once it has closed.
        self.in_use = threading.Lock()
        self.in_use.acquire()
        self.nbytes = 0
        self._requests: queue.SimpleQueue[pb.CallStreamRequest | None] = queue.SimpleQueue()
        self._deadline = self._closes_at = time.monotonic() + _LIFE_SECONDS
        self._replies = open_stream(self._send_requests(), metadata=metadata)

    def call(self, field: str, request: Any, deadline: float) -> Any:
        self._deadline = deadline
        try:
            self._requests.put(pb.CallStreamRequest(**{field: request}))
            reply = getattr(next(self._replies), field)
        except BaseException:
            self._replies.cancel()
            self._requests.put(None)
            raise
        self._deadline = self._closes_at
        if time.monotonic() < self._closes_at and self.nbytes < _LIFE_BYTES:
            self.in_use.release()
        else:
            self._requests.put(None)
        return reply

    def _send_requests(self) -> Iterator[pb.CallStreamRequest]:
        """Runs on gRPC's thread for the stream, which checks the deadline between requests."""
        while True:
            try:
                wait = min(_IDLE_SECONDS, max(self._deadline - time.monotonic(), 0.001))
                request = self._requests.get(timeout=wait)
            except queue.Empty:
                if self.in_use.acquire(blocking=False):
                    return
                if time.monotonic() >= self._deadline:
                    self._replies.cancel()
                    return
                continue
            if request is None:
                return
            yield request
