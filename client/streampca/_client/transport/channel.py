"""Channels, and one RPC on a blocking one."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import grpc

from streampca._client.calls.steps import Rpc
from streampca._client.transport.call_stream import CallStreamPool
from streampca._client.transport.credentials import (
    Credentials,
    call_metadata,
    channel_credentials,
    given_or_from_environment,
)
from streampca._wire.addresses import is_loopback
from streampca.v1.pca_pb2_grpc import PcaServiceStub

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # Find a server that has vanished, even in the middle of a long call.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    # Newer releases of gRPC go by this one. On a slow link, a ping waits behind the data.
    ("grpc.http2.ping_timeout_ms", 60_000),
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


class Endpoint:
    """One server, and channels to it that connect on first use."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        self._address, self._tls = address, channel_credentials(credentials)
        self.metadata = call_metadata(credentials, address)
        self.channel = self._open_channel(grpc)
        self.stub = PcaServiceStub(self.channel)
        self.call_streams = CallStreamPool(self.stub.CallStream, self.metadata)

    @cached_property
    def async_stub(self) -> PcaServiceStub:
        """Made at the first call, since its channel binds to the event loop that is current."""
        self._async_channel = self._open_channel(grpc.aio)
        return PcaServiceStub(self._async_channel)

    async def close_async_channel(self) -> None:
        if "async_stub" in vars(self):
            await self._async_channel.close()

    def _open_channel(self, api: Any) -> Any:
        """`api` is `grpc` or `grpc.aio`."""
        # A proxy named in the environment would take a loopback call, and its token, elsewhere.
        options = (
            *_CHANNEL_OPTIONS,
            ("grpc.enable_http_proxy", int(not is_loopback(self._address))),
        )
        if self._tls is None:
            return api.insecure_channel(self._address, options)
        return api.secure_channel(self._address, self._tls, options)


def endpoints(addresses: Sequence[str], credentials: Credentials | None) -> dict[str, Endpoint]:
    credentials = given_or_from_environment(credentials)
    return {address: Endpoint(address, credentials) for address in addresses}


class Exchange:
    """One RPC, which another thread may cancel."""

    def __init__(self, endpoint: Endpoint, step: Rpc) -> None:
        self._step, self._method = step, getattr(endpoint.stub, step.method)
        self._metadata = endpoint.metadata
        self._call: Any = None
        self._cancelled = False

    def run(self) -> Any:
        """The reply, None if the replies went to `on_reply`, or the RpcError."""
        step = self._step
        try:
            if step.on_reply is None and not isinstance(step.request, Iterator):
                return self._method(step.request, timeout=step.timeout, metadata=self._metadata)
            start = self._method.future if step.on_reply is None else self._method
            self._call = start(step.request, timeout=step.timeout, metadata=self._metadata)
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
