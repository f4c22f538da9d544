"""CallStream: unary calls, one after another on one stream."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import closing
from typing import Any

from streampca._core.errors import Error, InvalidArgumentError
from streampca._wire.status import encode_error
from streampca.v1 import pca_pb2 as pb
from streampca_server.rpc.admission import AdmissionController
from streampca_server.rpc.meter import Meter
from streampca_server.rpc.request_stream import RequestStream, shutting_down


class RelayingServicer:
    """Each field of the request is named for the method that answers it."""

    def __init__(self, servicers: Sequence[object], load: AdmissionController) -> None:
        self._load, self._routes = load, {}
        for field in pb.CallStreamRequest.DESCRIPTOR.fields:
            assert field.message_type is not None
            rpc = field.message_type.name.removesuffix("Request")
            (method,) = (
                getattr(each, field.name) for each in servicers if hasattr(each, field.name)
            )
            self._routes[field.name] = method, Meter(rpc)

    async def call_stream(
        self, requests: RequestStream[pb.CallStreamRequest]
    ) -> AsyncIterator[pb.CallStreamResponse]:
        while message := await requests.receive():
            if (name := message.WhichOneof("call")) is None:
                raise InvalidArgumentError("the message holds no call", "INVALID_STREAM")
            reply = await self._carry(name, getattr(message, name))
            yield pb.CallStreamResponse(**{name: reply})
            if requests.is_draining:
                raise shutting_down()

    async def _carry(self, name: str, request: Any) -> Any:
        """It is admitted and counted as the unary call that it stands for."""
        (method, meter), started, code = self._routes[name], time.perf_counter(), "CANCELLED"
        try:
            with closing(self._load.admit("unary")):
                reply = await method(request)
            code = "OK"
            return reply
        except Exception as error:
            code = encode_error(error).code.name if isinstance(error, Error) else "INTERNAL"
            raise
        finally:
            meter.record(code, started)
