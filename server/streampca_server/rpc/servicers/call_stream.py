"""CallStream: unary calls, one after another on one stream."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from streampca._core.errors import InvalidArgumentError
from streampca.v1 import pca_pb2 as pb
from streampca_server.rpc.dispatch import Dispatcher
from streampca_server.rpc.request_stream import RequestStream, shutting_down


@dataclass(frozen=True, slots=True)
class CallStreamServicer:
    dispatcher: Dispatcher

    async def call_stream(
        self, requests: RequestStream[pb.CallStreamRequest]
    ) -> AsyncIterator[pb.CallStreamResponse]:
        while message := await requests.receive():
            if (field := message.WhichOneof("call")) is None:
                raise InvalidArgumentError("the message holds no call", "INVALID_STREAM")
            request = getattr(message, field)
            rpc = type(request).__name__.removesuffix("Request")
            yield pb.CallStreamResponse(**{field: await self.dispatcher.call(rpc, request)})
            if requests.is_draining:
                raise shutting_down()
