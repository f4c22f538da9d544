"""Channels, and one RPC on a blocking one."""

from collections.abc import Iterator
from typing import Any

import grpc

from streampca.calls.steps import Rpc
from streampca.v1.pca_pb2_grpc import PcaServiceStub

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # Find a server that has vanished, even in the middle of a long call.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Notice a restarted server at once. Despite its name, the last bounds one attempt to connect.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.min_reconnect_backoff_ms", 3000),
    # A new client must not inherit the backoff of an earlier one.
    ("grpc.use_local_subchannel_pool", 1),
    # Retries are ours. gRPC's would buffer a copy of each message.
    ("grpc.enable_retries", 0),
)


class Exchange:
    """One RPC, which another thread may cancel."""

    def __init__(self, stub: PcaServiceStub, step: Rpc) -> None:
        self._step, self._method = step, getattr(stub, step.method)
        self._call: Any = None
        self._cancelled = False

    def run(self) -> Any:
        """The reply, None if the replies went to `on_reply`, or the RpcError."""
        step = self._step
        try:
            if step.on_reply is None and not isinstance(step.request, Iterator):
                return self._method(step.request, timeout=step.timeout)
            start = self._method.future if step.on_reply is None else self._method
            self._call = start(step.request, timeout=step.timeout)
            if self._cancelled:
                return None
            if step.on_reply is None:
                return self._call.result()
            for reply in self._call:
                step.on_reply(reply)
        except grpc.RpcError as failure:
            return failure
        finally:
            self.cancel()

    def cancel(self) -> None:
        self._cancelled = True
        if self._call is not None:
            self._call.cancel()
