"""streampca as another language would call it: generated stubs and plain rows, no SDK."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

import grpc
import numpy as np

from benchmarks.data import Rows, batches
from benchmarks.jobs.sdk import client, scratch_model
from benchmarks.jobs.timing import Trial, once, repeated
from benchmarks.oracle import Decomposition
from streampca.v1 import pca_pb2, pca_pb2_grpc

_CHUNK_BYTES = 1 << 20
_Message = TypeVar("_Message", pca_pb2.FitStreamRequest, pca_pb2.PartialFitStreamRequest)


def fit(rows: Rows, *, address: str, k: int) -> Trial:
    """Send every row through FitStream."""
    request = pca_pb2.FitStreamRequest
    with _connected(address) as (stub, model_id):

        def messages() -> Iterator[pca_pb2.FitStreamRequest]:
            yield request(header={"model_id": model_id, "options": {"n_components": k}})
            for part in batches(rows, _CHUNK_BYTES // rows[0].nbytes):
                yield _with_rows(request(), part)
            yield request(commit={})

        return once(lambda: _read(stub.FitStream(messages()).model))


def stream(rows: Rows, *, address: str, k: int, batch: int) -> Trial:
    """Send each batch as one numbered message of PartialFitStream, then read the components."""
    request = pca_pb2.PartialFitStreamRequest
    parts = batches(rows, batch)
    with _connected(address) as (stub, model_id):

        def messages() -> Iterator[pca_pb2.PartialFitStreamRequest]:
            options = {"n_components": k}
            yield request(header={"model_id": model_id, "options": options, "producer_id": "raw"})
            for sequence, part in enumerate(parts, start=1):
                yield _with_rows(request(sequence=sequence), part)

        def work() -> Decomposition:
            for _acknowledgement in stub.PartialFitStream(messages()):
                pass
            reply = stub.GetModel(pca_pb2.GetModelRequest(model_id=model_id, as_bytes=True))
            return _read(reply.model)

        return once(work, len(rows))


def call(rows: Rows, *, address: str, k: int, batch: int, method: str, callers: int) -> Trial:
    """Call the unary Transform."""
    if method != "transform":
        raise NotImplementedError(method)
    given = rows[:batch]
    with _connected(address) as (stub, model_id):
        client(address).fit(model_id, rows, n_components=k)

        def transform() -> Rows:
            request = pca_pb2.TransformRequest(model_id=model_id)
            _encode(given, request.rows)
            return _decode(stub.Transform(request).scores)

        return repeated(transform, callers)


@contextlib.contextmanager
def _connected(address: str) -> Iterator[tuple[pca_pb2_grpc.PcaServiceStub, str]]:
    with scratch_model(address) as (_, model_id), grpc.insecure_channel(address) as channel:
        stub = pca_pb2_grpc.PcaServiceStub(channel)
        stub.ListModels(pca_pb2.ListModelsRequest())  # connects before the clock starts
        yield stub, model_id


def _with_rows(message: _Message, rows: Rows) -> _Message:
    _encode(rows, message.chunk.rows)
    return message


def _encode(rows: Rows, matrix: pca_pb2.Matrix) -> None:
    # Filled in place, because passing a message to a constructor copies its bytes.
    matrix.rows, matrix.columns = rows.shape
    matrix.data_type = pca_pb2.DATA_TYPE_FLOAT64
    matrix.data = rows.tobytes()


def _decode(matrix: pca_pb2.Matrix) -> Rows:
    return np.frombuffer(matrix.data).reshape(matrix.rows, matrix.columns)


def _read(model: pca_pb2.Model) -> Decomposition:
    mean, variances = np.array(model.mean), np.array(model.explained_variance)
    return Decomposition(model.n_samples, mean, variances, _decode(model.components))
