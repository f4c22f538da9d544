"""The ways to write and read. A writer is called with the same batch until it is acknowledged."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
import numpy as np

import streampca
from faults.history import Array, Read, View, Write
from streampca._wire.status import decode_error
from streampca.v1 import pca_pb2 as pb
from streampca.v1.pca_pb2_grpc import PcaServiceStub

# Takes a batch's number and its rows.
Send = Callable[[int, Array], list[Write]]
RETRY_SECONDS = 0.2
# Well apart, so that the components are well determined.
_SPREADS = np.array([8, 4, 2, 1, 0.5, 0.25])
# So many rows take several messages, which must all use one revision.
_LONG_PROBE = 50_000
_PIPELINE_DEPTH = 3


@dataclass(frozen=True)
class Caller:
    pca: streampca.Client
    addresses: Sequence[str]
    rng: np.random.Generator

    def rows(self, count: int) -> Array:
        return self.rng.normal(1, _SPREADS, (count, len(_SPREADS)))

    @contextmanager
    def stub(self) -> Iterator[PcaServiceStub]:
        """Plain gRPC to any one of the servers, as a client in another language would have."""
        address = self.rng.choice(self.addresses)
        with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            try:
                yield PcaServiceStub(channel)
            except grpc.RpcError as failure:
                raise decode_error(failure, address) from None


def by_request(caller: Caller, model_id: str) -> Send:
    def send(number: int, rows: Array) -> list[Write]:
        try:
            done = caller.pca.partial_fit(model_id, rows, request_id=f"request-{number}")
        except streampca.FailedPreconditionError as error:
            if error.reason != "MODEL_REPLACED":
                raise
            # A Fit came between two attempts. The refusal tells where the first was counted.
            (revision,) = re.findall(r"at revision (\d+)", str(error))
            return [Write(model_id, rows, int(revision), None, time.monotonic())]
        return _written(rows, done)

    return send


def by_sequence(caller: Caller, model_id: str) -> Send:
    return lambda number, rows: _written(
        rows, caller.pca.partial_fit(model_id, rows, producer_id="producer", sequence=number)
    )


def by_fit(caller: Caller, model_id: str) -> Send:
    return lambda number, rows: _written(
        rows, caller.pca.fit(model_id, rows, replace=True, request_id=f"fit-{number}")
    )


def by_stream(caller: Caller, model_id: str) -> Send:
    stream, taken = caller.pca.stream(model_id, retry_for=RETRY_SECONDS), 0

    def send(number: int, rows: Array) -> list[Write]:
        nonlocal taken
        # A stream keeps the rows that it has taken, so a retry only flushes.
        if taken < number:
            stream.send(rows)
            taken = number
        stream.flush()
        assert stream.acknowledgement is not None
        return _written(rows, stream.acknowledgement)

    return send


def by_pipeline(caller: Caller, model_id: str) -> Send:
    """Several batches at once on a PartialFitStream, which the server may commit together."""

    def send(number: int, rows: Array) -> list[Write]:
        parts = np.array_split(rows, min(len(rows), _PIPELINE_DEPTH))
        messages = [pb.PartialFitStreamRequest(header={"model_id": model_id})]
        for index, part in enumerate(parts):
            matrix = pb.Matrix(rows=len(part), columns=part.shape[1], values=part.ravel())
            name = f"pipeline-{number}-{index}"
            messages.append(pb.PartialFitStreamRequest(chunk={"rows": matrix}, request_id=name))
        with caller.stub() as stub:
            _, *replies = stub.PartialFitStream(iter(messages))
        now = time.monotonic()
        return [
            Write(model_id, part, reply.revision, reply.n_samples, now)
            for part, reply in zip(parts, replies, strict=True)
        ]

    return send


def look(caller: Caller, model_id: str, view: View) -> Read:
    began, probe = time.monotonic(), None
    values: tuple[Array, ...]
    if view == "model":
        model = caller.pca.get_model(model_id)
        revision, values = model.revision, (model.mean, model.explained_variance, model.components)
    elif view == "scores":
        rows = caller.rows(_LONG_PROBE if caller.rng.random() < 0.2 else 10)
        scores, some = caller.pca.transform(model_id, rows), slice(None, None, len(rows) // 10)
        revision, values, probe = scores.revision, (np.array(scores[some]),), rows[some].copy()
    else:
        # The SDK gives the matrix without its revision.
        with caller.stub() as stub:
            (reply,) = stub.GetCovariance(pb.GetCovarianceRequest(model_id=model_id))
        revision = reply.revision
        values = (np.reshape(reply.rows.values[:], (reply.rows.rows, -1)),)
    return Read(model_id, view, revision, values, began, time.monotonic(), probe)


def _written(rows: Array, done: streampca.Model | streampca.Acknowledgement) -> list[Write]:
    is_fit = isinstance(done, streampca.Model)
    return [Write(done.id, rows, done.revision, done.n_samples, time.monotonic(), is_fit)]
