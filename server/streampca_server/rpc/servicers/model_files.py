"""ExportModel and ImportModel."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

from streampca._core.errors import ResourceExhaustedError
from streampca._wire import model_file
from streampca._wire.matrix import CHUNK_BYTES
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.fit import FitTarget, Fitter
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.registry.import_export import ImportExport
from streampca_server.rpc.admission import hold
from streampca_server.rpc.replies import encode_snapshot
from streampca_server.rpc.request_stream import RequestStream
from streampca_server.rpc.requests import read_revision

_SPOOL_MEMORY_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class ModelFilesServicer:
    fitter: Fitter
    files: ImportExport

    async def export_model(
        self, request: pb.ExportModelRequest
    ) -> AsyncIterator[pb.ExportModelResponse]:
        contents = await self.files.export_model(
            read_revision(request), include_rows=request.include_rows
        )
        hold("file", min(contents.moments.nbytes + contents.components.nbytes, _SPOOL_MEMORY_BYTES))
        with _spool() as file:
            await asyncio.to_thread(model_file.write, file, contents)
            file.seek(0)
            while data := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield pb.ExportModelResponse(revision=contents.revision, data=data)

    async def import_model(
        self, requests: RequestStream[pb.ImportModelRequest]
    ) -> pb.ImportModelResponse:
        header: pb.ImportModelRequest.Header = await requests.header()
        key = IdempotencyKey.of_request("import", header.request_id)
        target = FitTarget(header.model_id, header.replace, key)
        earlier = await self.fitter.earlier(target)
        with _spool() as file:
            async for message in requests:
                model_file.check_size(size := file.tell() + len(data := message.data))
                hold("file", 2 * size)  # It will be read whole, and unpacked.
                await asyncio.to_thread(file.write, data)
            # A zip file ends with its index, so a stream that was cut short is refused here.
            contents = await asyncio.to_thread(model_file.read, file)
        snapshot = earlier or await self.files.import_model(target, contents)
        return pb.ImportModelResponse(model=encode_snapshot(snapshot, as_bytes=True))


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
