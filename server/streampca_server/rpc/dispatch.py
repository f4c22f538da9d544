"""The one path of every call: authorize, admit, run, count, and encode any error."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from streampca._core.errors import Error, InternalError
from streampca._wire.status import code_of, encode_error
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.rpc.admission import AdmissionController, current_permit, overloaded
from streampca_server.rpc.auth import Caller, Tokens
from streampca_server.rpc.request_stream import RequestStream
from streampca_server.rpc.transport import GrpcTransport, MessageTransport, Transport

SERVICE = pb.DESCRIPTOR.services_by_name["PcaService"]
_SHED_SECONDS = 0.5

current_caller: ContextVar[Caller] = ContextVar("current_caller")
log = structlog.get_logger()


class _Method:
    """An RPC, the servicer's method for it, and its metrics."""

    def __init__(self, rpc: MethodDescriptor, run: Callable[[Any], Any], kind: str | None) -> None:
        self.name, self.run, self.request_type = rpc.name, run, getattr(pb, rpc.input_type.name)
        self.takes_stream, self.gives_stream = rpc.client_streaming, rpc.server_streaming
        self.kind = kind or ("stream" if self.takes_stream or self.gives_stream else "unary")
        self.seconds = metrics.CALL_SECONDS.labels(rpc.name)
        self.calls = cache(partial(metrics.CALLS.labels, rpc.name))


class Dispatcher:
    def __init__(self, admission: AdmissionController, tokens: Tokens | None) -> None:
        self._admission, self._tokens = admission, tokens
        self._methods: dict[str, _Method] = {}
        self._request_streams: set[RequestStream[Any]] = set()

    def add(self, servicer: object, kind: str | None = None) -> None:
        """Serve each RPC for which the servicer has a method, named for it in snake case.

        A method takes its request or a RequestStream, and returns its reply or yields several.
        `kind` admits its calls under another limit than that of unary calls or of streams.
        """
        for rpc in SERVICE.methods:
            if run := getattr(servicer, re.sub(r"(?<=.)(?=[A-Z])", "_", rpc.name).lower(), None):
                self._methods[rpc.name] = _Method(rpc, run, kind)

    def grpc_handler(self) -> Any:
        handlers = {}
        for rpc in SERVICE.methods:
            # Every handler reads its own requests, so a call is refused before its data is taken.
            handler_type: Callable[..., Any] = (
                grpc.stream_stream_rpc_method_handler
                if rpc.server_streaming
                else grpc.stream_unary_rpc_method_handler
            )
            handlers[rpc.name] = handler_type(partial(self._handle, self._methods[rpc.name]))
        return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)

    async def call(self, rpc: str, request: Message) -> Any:
        """Serve a unary call for the caller who is being served."""
        transport = MessageTransport(current_caller.get(), request)
        return await self._serve(self._methods[rpc], transport)

    async def drain(self) -> None:
        """Return once every call has ended. Streams that wait for their callers are told to end."""
        while self._request_streams:
            for requests in self._request_streams:
                requests.drain()
            await asyncio.sleep(0.02)

    def shed(self) -> int:
        """End the calls that wait for a message, and count them. Admit no others for a moment."""
        self._admission.refuse_until = time.monotonic() + _SHED_SECONDS
        return sum(requests.interrupt(overloaded("memory")) for requests in self._request_streams)

    async def _handle(self, method: _Method, _: Any, context: Any) -> Any:
        current_caller.set(caller := Caller(self._tokens, context))
        in_turn = partial(self._admission.in_turn, context.read)
        receive = context.read if method.takes_stream else in_turn
        try:
            transport = GrpcTransport(context, caller, method.request_type, receive)
            return await self._serve(method, transport)
        except Error as error:
            status = encode_error(error)
        except grpc.aio.BaseError:
            return None  # The caller has gone.
        await context.abort(status.code, status.details, status.trailing_metadata)

    async def _serve(self, method: _Method, transport: Transport) -> Any:
        started, code = time.perf_counter(), "CANCELLED"
        try:
            reply = await self._run(method, transport)
            code = "OK"
            return reply
        except Error as error:
            code = code_of(error).name
            raise
        except grpc.aio.BaseError:
            raise
        except Exception:
            log.exception("a call failed", rpc=method.name)
            code = "INTERNAL"
            raise InternalError("the server failed; see its log", "INTERNAL") from None
        finally:
            method.seconds.observe(elapsed := time.perf_counter() - started)
            method.calls(code).inc()
            log.debug("call", rpc=method.name, code=code, seconds=elapsed)

    async def _run(self, method: _Method, transport: Transport) -> Any:
        transport.caller.authorize(method.name)
        permit, is_first = self._admission.admit(method.kind), True

        async def read() -> Any:
            nonlocal is_first
            request = await transport.read(permit)
            if is_first:
                is_first = False
                transport.caller.authorize(method.name, request)
            return request

        token = current_permit.set(permit)
        self._request_streams.add(requests := RequestStream(read))
        try:
            outcome = method.run(requests if method.takes_stream else await requests.only())
            if not method.gives_stream:
                return transport.finish(permit, await outcome)
            assert isinstance(transport, GrpcTransport)
            async with aclosing(outcome) as replies:
                async for reply in replies:
                    await transport.write(permit, reply)
        finally:
            self._request_streams.discard(requests)
            current_permit.reset(token)
            permit.close()
