"""How a call's requests arrive and its replies leave."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import Message

from streampca_server.rpc.admission import Permit
from streampca_server.rpc.auth import Caller
from streampca_server.rpc.parsing import COPIES, memory_for, parse


@dataclass(slots=True)
class GrpcTransport:
    """A gRPC call. Its bytes are counted against the server's memory before they are parsed."""

    context: Any
    caller: Caller
    request_type: type[Message]
    receive: Callable[[], Awaitable[Any]]
    # A header lasts as long as its call, and any other message until the next one.
    _purpose: str = "first"

    async def read(self, permit: Permit) -> Any:
        """The next request, or None at the end."""
        if (data := await self.receive()) is grpc.aio.EOF:
            return None
        permit.hold(self._purpose, memory_for(self.request_type, data))
        self._purpose = "message"
        return parse(self.request_type, data)

    async def write(self, permit: Permit, reply: Message) -> None:
        await self.context.write(self._encode(permit, reply))

    def finish(self, permit: Permit, reply: Message) -> bytes:
        """The bytes of a call's only reply."""
        permit.hold("first", 0)
        data = self._encode(permit, reply)
        permit.keep_until_sent()
        return data

    def _encode(self, permit: Permit, reply: Message) -> bytes:
        data = reply.SerializeToString()
        # A write has been made by now, so it is too late to refuse it.
        permit.hold("reply", COPIES * len(data), may_refuse=not self.caller.is_writing)
        return data


class MessageTransport:
    """A unary call whose request has been parsed already, and whose reply is returned as it is."""

    def __init__(self, caller: Caller, request: Message) -> None:
        self.caller, self._request = caller, request

    async def read(self, permit: Permit) -> Message:
        return self._request

    def finish(self, permit: Permit, reply: Message) -> Message:
        return reply


Transport = GrpcTransport | MessageTransport
