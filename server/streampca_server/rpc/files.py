"""ExportModel and ImportModel."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

from streampca import modelfile
from streampca.errors import ResourceExhaustedError
from streampca.v1 import pca_pb2 as pb
from streampca.wire.matrix import CHUNK_BYTES
from streampca_server.registry.claims import Claim
from streampca_server.registry.fitter import Fitter, Target
from streampca_server.registry.porter import Porter
from streampca_server.registry.reader import Choice
from streampca_server.rpc.inbox import Inbox
from streampca_server.rpc.load import hold
from streampca_server.rpc.replies import encode_model

_SPOOL_MEMORY_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class FilesServicer:
    fitter: Fitter
    porter: Porter

    async def export_model(
        self, request: pb.ExportModelRequest
    ) -> AsyncIterator[pb.ExportModelResponse]:
        contents = await self.porter.pack(Choice(request.model_id, request.revision, request.tag))
        hold("file", min(contents.moments.nbytes + contents.components.nbytes, _SPOOL_MEMORY_BYTES))
        with _spool() as file:
            await asyncio.to_thread(modelfile.write, file, contents)
            file.seek(0)
            while data := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield pb.ExportModelResponse(revision=contents.revision, data=data)

    async def import_model(self, inbox: Inbox[pb.ImportModelRequest]) -> pb.ImportModelResponse:
        header: pb.ImportModelRequest.Header = await inbox.header()
        claim = Claim.of_request("import", header.request_id)
        target = Target(header.model_id, header.replace, claim)
        earlier = await self.fitter.earlier(target)
        with _spool() as file:
            async for message in inbox:
                modelfile.check_size(size := file.tell() + len(data := message.data))
                hold("file", 2 * size)  # It will be read whole, and unpacked.
                await asyncio.to_thread(file.write, data)
            # A zip file ends with its index, so a stream that was cut short is refused here.
            contents = await asyncio.to_thread(modelfile.read, file)
        snapshot = earlier or await self.porter.unpack(target, contents)
        return pb.ImportModelResponse(model=encode_model(snapshot, as_bytes=True))


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    try:
        with SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) as file:
            yield file
    except OSError as error:
        if error.errno is None:
            raise
        raise ResourceExhaustedError(
            f"the server's temporary directory cannot hold the model file: {error.strerror}",
            "STORE_FULL",
        ) from None
