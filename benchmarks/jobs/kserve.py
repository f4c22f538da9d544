"""Calls to MLServer and Triton, which share the KServe protocol.

They use bare stubs and raw tensors, so that no client library's overhead is charged to a peer.
"""

import time

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc

from benchmarks.data import Rows
from benchmarks.jobs.inputs import call_input
from benchmarks.jobs.timing import Trial, repeated

_DATATYPES = {"float64": "FP64", "float32": "FP32"}
_LOAD_SECONDS = 30


def call(rows: Rows, *, address: str, k: int, batch: int, method: str, callers: int = 1) -> Trial:
    """Call the served model, from an array to an array."""
    given = call_input(rows, method, k, batch)
    name = f"{method}_{given.dtype}"
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        _await_model(stub, name)

        def infer() -> Rows:
            request = service_pb2.ModelInferRequest(model_name=name)
            request.inputs.add(
                name="input", datatype=_DATATYPES[given.dtype.name], shape=given.shape
            )
            request.raw_input_contents.append(given.tobytes())
            reply = stub.ModelInfer(request)
            return np.frombuffer(reply.raw_output_contents[0], given.dtype).reshape(batch, -1)

        return repeated(infer, callers)


def _await_model(stub: service_pb2_grpc.GRPCInferenceServiceStub, name: str) -> None:
    """Both servers open their port before they have loaded their models."""
    deadline = time.monotonic() + _LOAD_SECONDS
    while time.monotonic() < deadline:
        try:
            if stub.ModelReady(service_pb2.ModelReadyRequest(name=name)).ready:
                return
        except grpc.RpcError as error:
            if error.code() not in (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.UNAVAILABLE):
                raise
        time.sleep(0.1)
    raise TimeoutError(f"{name} was not ready after {_LOAD_SECONDS} s")
