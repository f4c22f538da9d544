"""Export to a model file, and import from one."""

import io
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TypeGuard

from streampca._client.atomic_file import replacing, sync
from streampca._client.calls.arguments import request_id_or_new, revision_fields
from streampca._client.calls.models import read_model
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call, Compute, Rpc
from streampca._client.results.model import Model
from streampca._core.errors import InvalidArgumentError, quote
from streampca._core.limits import check_name
from streampca._wire import model_file
from streampca._wire.matrix import CHUNK_BYTES
from streampca.v1 import pca_pb2 as pb

File = str | os.PathLike[str] | IO[bytes]


def export_model(
    session: Session,
    /,
    model_id: str,
    path: File,
    *,
    revision: int | None = None,
    tag: str | None = None,
    include_rows: bool = False,
    timeout: float | None = None,
) -> Call[int]:
    """Write a revision to a path or a binary file, and return its number.

    A path gets the whole file or stays as it was. The file holds no training row, unless
    `include_rows` is set, which needs a token with write scope.
    """
    request = pb.ExportModelRequest(**revision_fields(model_id, revision, tag))
    request.include_rows = bool(include_rows)
    with ExitStack() as stack:
        if _is_path(path) and (os.path.isfile(path) or not os.path.exists(path)):
            file = stack.enter_context(replacing(Path(path)))
            exported = yield from _download(session, request, file, timeout)
            yield Compute(lambda: sync(file))
            return exported
        target = _opened(stack, path, "wb")
        spool = stack.enter_context(tempfile.SpooledTemporaryFile(16 * CHUNK_BYTES))
        exported = yield from _download(session, request, spool, timeout)
        spool.seek(0)
        yield Compute(lambda: shutil.copyfileobj(spool, target))
        return exported


def import_model(
    session: Session,
    /,
    model_id: str,
    path: File,
    *,
    replace: bool = False,
    request_id: str | None = None,
    timeout: float | None = None,
) -> Call[Model]:
    """Make a model from a file of `export_model`. It answers and learns as the exported one did.

    An existing model is an AlreadyExistsError unless `replace` is set.
    """
    check_name("model ID", model_id)
    header = pb.ImportModelRequest.Header(
        model_id=model_id, replace=bool(replace), request_id=request_id_or_new(request_id)
    )
    with ExitStack() as stack:
        file = given = _opened(stack, path, "rb")
        if not (_is_path(path) and os.path.isfile(path)):
            # A retry has to read it again.
            file = stack.enter_context(tempfile.TemporaryFile())
            yield Compute(lambda: shutil.copyfileobj(given, file))
        yield Compute(lambda: model_file.check(file))

        lock = threading.Lock()

        def read_at(offset: int) -> bytes:
            # gRPC may still be reading for an attempt that has failed.
            with lock:
                file.seek(offset)
                return file.read(CHUNK_BYTES)

        def messages() -> Iterator[pb.ImportModelRequest]:
            yield pb.ImportModelRequest(header=header)
            offset = 0
            while not file.closed and (data := read_at(offset)):
                offset += len(data)
                yield pb.ImportModelRequest(data=data)

        reply = yield from session.call(lambda: Rpc("ImportModel", messages()), timeout)
    return (yield from read_model(session, reply.model, timeout))


def _download(
    session: Session, request: pb.ExportModelRequest, file: IO[bytes], timeout: float | None
) -> Call[int]:
    revision = 0

    def receive(reply: pb.ExportModelResponse) -> None:
        nonlocal revision
        revision = reply.revision
        file.write(reply.data)

    def attempt() -> Rpc:
        file.seek(0)
        file.truncate()
        return Rpc("ExportModel", request, receive)

    yield from session.call(attempt, timeout)
    return revision


def _is_path(path: File) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(path, str | os.PathLike)


def _opened(stack: ExitStack, path: File, mode: str) -> IO[bytes]:
    if isinstance(path, str | os.PathLike):
        return stack.enter_context(open(path, mode))
    if isinstance(path, io.TextIOBase) or not hasattr(path, "read" if mode == "rb" else "write"):
        raise InvalidArgumentError(
            f"got {quote(path)}; give a path, or a file opened in binary mode", "INVALID_MODEL_FILE"
        )
    return path
