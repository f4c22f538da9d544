"""The one path of every call: admit, parse, authorize, run, count, and encode any error."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from streampca._core.errors import Error, InternalError
from streampca._wire.status import encode_error
from streampca.v1 import pca_pb2 as pb
from streampca_server.rpc.admission import AdmissionController, current_permit, overloaded
from streampca_server.rpc.auth import Tokens, check_reads_only, writes
from streampca_server.rpc.meter import Meter
from streampca_server.rpc.parsing import COPIES, memory_for, parse
from streampca_server.rpc.request_stream import RequestStream

SERVICE = pb.DESCRIPTOR.services_by_name["PcaService"]
_SHED_SECONDS = 0.5

log = structlog.get_logger()


class Dispatcher:
    """Serves each RPC with the servicers' method of that name in snake case.

    A method takes its request, or an RequestStream of them, and returns its reply or yields several.
    """

    def __init__(
        self, servicers: Sequence[object], load: AdmissionController, tokens: Tokens | None
    ) -> None:
        self._load, self._tokens = load, tokens
        self._request_streams: set[RequestStream[Any]] = set()
        self.handlers: dict[str, Any] = {}
        for rpc in SERVICE.methods:
            name = re.sub(r"(?<=.)(?=[A-Z])", "_", rpc.name).lower()
            (method,) = (getattr(each, name) for each in servicers if hasattr(each, name))
            # Every handler reads its own requests, so a call is refused before its data is taken.
            handler_type: Callable[..., Any] = (
                grpc.stream_stream_rpc_method_handler
                if rpc.server_streaming
                else grpc.stream_unary_rpc_method_handler
            )
            self.handlers[rpc.name] = handler_type(self._handler(rpc, method))

    async def drain(self) -> None:
        """Return once every call has ended. Streams that wait for their callers are told to end."""
        while self._request_streams:
            for requests in self._request_streams:
                requests.drain()
            await asyncio.sleep(0.02)

    def shed(self) -> int:
        """End the calls that wait for a message, and count them. Admit no others for a moment."""
        self._load.refuse_until = time.monotonic() + _SHED_SECONDS
        return sum(requests.interrupt(overloaded("memory")) for requests in self._request_streams)

    def _handler(
        self, rpc: MethodDescriptor, method: Callable[[Any], Any]
    ) -> Callable[[Any, Any], Awaitable[Any]]:
        name, answer, meter = rpc.name, self._answerer(rpc, method), Meter(rpc.name)

        async def handle(_: Any, context: Any) -> Any:
            started, code = time.perf_counter(), "CANCELLED"
            try:
                reply = await answer(context)
                code = "OK"
                return reply
            except Error as error:
                status = encode_error(error)
                code = status.code.name
            except grpc.aio.BaseError:
                return None  # The caller has gone.
            except Exception:
                log.exception("a call failed", rpc=name)
                status = encode_error(InternalError("the server failed; see its log", "INTERNAL"))
                code = status.code.name
            finally:
                meter.record(code, started)
            await context.abort(status.code, status.details, status.trailing_metadata)

        return handle

    def _answerer(
        self, rpc: MethodDescriptor, method: Callable[[Any], Any]
    ) -> Callable[[Any], Awaitable[Any]]:
        name, request_type = rpc.name, getattr(pb, rpc.input_type.name)
        takes_stream, gives_stream = rpc.client_streaming, rpc.server_streaming
        is_line, load, tokens = name == "CallStream", self._load, self._tokens
        kind = "line" if is_line else "stream" if takes_stream or gives_stream else "unary"

        async def answer(context: Any) -> Any:
            reads_only = tokens and "write" not in tokens.scopes_of(context.invocation_metadata())
            if reads_only:
                check_reads_only(name, None)
            is_first, is_write = True, False

            async def read() -> Any:
                nonlocal is_first, is_write
                data = await (context.read() if takes_stream else load.in_turn(context.read))
                if data is grpc.aio.EOF:
                    return None
                # A header lasts as long as its call, and any other message until the next one.
                permit.hold("first" if is_first else "message", memory_for(request_type, data))
                message = parse(request_type, data)
                if is_first or is_line:
                    is_first, is_write = False, writes(name, message)
                if reads_only:
                    check_reads_only(name, message)
                return message

            def encode(reply: Message) -> bytes:
                data = reply.SerializeToString()
                # A write has been made by now, so it is too late to refuse it.
                permit.hold("reply", COPIES * len(data), may_refuse=not is_write)
                return data

            current_permit.set(permit := load.admit(kind))
            self._request_streams.add(requests := RequestStream(read))
            try:
                outcome = method(requests if takes_stream else await requests.only())
                if not gives_stream:
                    reply = await outcome
                    permit.hold("first", 0)
                    return encode(reply)
                async with aclosing(outcome) as replies:
                    async for reply in replies:
                        await context.write(encode(reply))
            finally:
                self._request_streams.discard(requests)
                permit.close_once_sent()

        return answer
