"""The one path of every call: parse, run the method, and turn an error into its status."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message

from streampca.errors import Error, InternalError, InvalidArgumentError
from streampca.v1 import pca_pb2 as pb
from streampca.wire.status import encode_error
from streampca_server.rpc.inbox import Inbox

SERVICE = pb.DESCRIPTOR.services_by_name["PcaService"]
_HANDLER_TYPES: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}

log = structlog.get_logger()


class Dispatcher:
    """Serves each RPC with the servicers' method of that name in snake case.

    A method takes its request, or an Inbox of them, and returns its reply or yields several.
    """

    def __init__(self, servicers: Sequence[object]) -> None:
        self._calls = 0
        self._inboxes: set[Inbox[Any]] = set()
        self.handlers: dict[str, Any] = {}
        for rpc in SERVICE.methods:
            name = re.sub(r"(?<=.)(?=[A-Z])", "_", rpc.name).lower()
            (method,) = (
                getattr(servicer, name) for servicer in servicers if hasattr(servicer, name)
            )
            handler_type = _HANDLER_TYPES[rpc.client_streaming, rpc.server_streaming]
            reply_type = getattr(pb, rpc.output_type.name)
            self.handlers[rpc.name] = handler_type(
                self._handler(rpc, method), response_serializer=reply_type.SerializeToString
            )

    async def drain(self) -> None:
        """Return once every call has ended. Streams that wait for their callers are told to end."""
        while self._calls:
            for inbox in self._inboxes:
                inbox.drain()
            await asyncio.sleep(0.02)

    def _handler(
        self, rpc: MethodDescriptor, method: Callable[[Any], Any]
    ) -> Callable[[Any, Any], Awaitable[Any]]:
        request_type = getattr(pb, rpc.input_type.name)
        takes_stream, gives_stream = rpc.client_streaming, rpc.server_streaming

        async def handle(received: Any, context: Any) -> Any:
            async def read() -> Any:
                data = await context.read()
                return None if data is grpc.aio.EOF else _parse(request_type, data)

            inbox = Inbox(read) if takes_stream else None
            self._calls += 1
            try:
                if inbox:
                    self._inboxes.add(inbox)
                outcome = method(inbox or _parse(request_type, received))
                if not gives_stream:
                    return await outcome
                async with aclosing(outcome) as replies:
                    async for reply in replies:
                        await context.write(reply)
                return None
            except Error as error:
                status = encode_error(error)
            except grpc.aio.BaseError:
                return None  # The caller has gone.
            except Exception:
                log.exception("a call failed", rpc=rpc.name)
                status = encode_error(InternalError("the server failed; see its log", "INTERNAL"))
            finally:
                self._calls -= 1
                self._inboxes.discard(inbox)
            await context.abort(status.code, status.details, status.trailing_metadata)

        return handle


def _parse(request_type: type[Message], data: bytes) -> Any:
    # Left to grpcio, bytes that do not parse would be answered UNKNOWN.
    try:
        return request_type.FromString(data)
    except DecodeError:
        raise InvalidArgumentError(
            f"the {len(data):,} bytes received are not a {request_type.__name__}", "INVALID_MESSAGE"
        ) from None
