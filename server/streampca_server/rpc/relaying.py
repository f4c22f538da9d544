"""CallStream: unary calls, one after another on one stream."""

import time
from collections.abc import AsyncIterator, Sequence

from streampca.errors import InvalidArgumentError
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.rpc.inbox import Inbox, shutting_down


class RelayingServicer:
    """Each field of the request is named for the method that answers it."""

    def __init__(self, servicers: Sequence[object]) -> None:
        self._routes = {}
        for field in pb.CallStreamRequest.DESCRIPTOR.fields:
            assert field.message_type is not None
            rpc = field.message_type.name.removesuffix("Request")
            (method,) = (
                getattr(each, field.name) for each in servicers if hasattr(each, field.name)
            )
            counters = metrics.CALL_SECONDS.labels(rpc), metrics.CALLS.labels(rpc, "OK")
            self._routes[field.name] = method, *counters

    async def call_stream(
        self, inbox: Inbox[pb.CallStreamRequest]
    ) -> AsyncIterator[pb.CallStreamResponse]:
        while message := await inbox.receive():
            if (name := message.WhichOneof("call")) is None:
                raise InvalidArgumentError("the message holds no call", "INVALID_STREAM")
            (method, seconds, succeeded), started = self._routes[name], time.perf_counter()
            reply = await method(getattr(message, name))
            seconds.observe(time.perf_counter() - started)
            succeeded.inc()
            yield pb.CallStreamResponse(**{name: reply})
            if inbox.is_draining:
                raise shutting_down()
