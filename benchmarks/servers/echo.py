"""A grpcio server that does nothing: the least that any call through gRPC's asyncio API costs."""

import sys
from collections.abc import AsyncIterator

import grpc
import uvloop

SERVICE = "benchmarks.Echo"
OPTIONS = [("grpc.max_receive_message_length", -1)]
HEADER_BYTES = 4  # a request starts with the size of the reply it wants


async def _unary(request: bytes, _context: object) -> bytes:
    return bytes(int.from_bytes(request[:HEADER_BYTES], "little"))


async def _stream(requests: AsyncIterator[bytes], context: object) -> AsyncIterator[bytes]:
    async for request in requests:
        yield await _unary(request, context)


async def _serve(port: int) -> None:
    handler = grpc.method_handlers_generic_handler(
        SERVICE,
        {
            "Unary": grpc.unary_unary_rpc_method_handler(_unary),
            "Stream": grpc.stream_stream_rpc_method_handler(_stream),
        },
    )
    server = grpc.aio.server(handlers=[handler], options=OPTIONS)
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
