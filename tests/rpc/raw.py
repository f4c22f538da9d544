"""Calls made as a client in another language would make them, from the proto alone."""

import queue
import time
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from streampca.v1 import pca_pb2 as pb

B_SCORES = np.array([[10.0, 0], [-10, 0], [0, -5], [0, 5]])
FORMS = {"list": 0, "<f4": pb.DATA_TYPE_FLOAT32, "<f8": pb.DATA_TYPE_FLOAT64}
_RPCS = pb.DESCRIPTOR.services_by_name["PcaService"].methods_by_name


def matrix(array, form="<f8"):
    array = np.asarray(array, float)
    shape = {"rows": array.shape[0], "columns": array.shape[1]}
    if form == "list":
        return pb.Matrix(**shape, values=array.ravel().tolist())
    return pb.Matrix(**shape, data_type=FORMS[form], data=array.astype(form).tobytes())


def array(*messages):
    """The matrices, stacked."""
    forms = {number: form for form, number in FORMS.items()}
    flat = [np.frombuffer(m.data, forms[m.data_type]) if m.data else m.values[:] for m in messages]
    shaped = zip(flat, messages, strict=True)
    return np.concatenate([np.reshape(values, (m.rows, m.columns)) for values, m in shaped])


def moments(rows):
    """The Moments message, as its comments describe it."""
    (n, d), centred = rows.shape, rows - rows.mean(axis=0)
    if n > d:
        scatter = (centred.T @ centred)[np.tril_indices(d)]
    else:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
        scatter = (singular[:, None] * axes)[: n - 1]
    return pb.Moments(
        n_samples=n, total_weight=n, mean=rows.mean(axis=0).tolist(), scatter=scatter.tobytes()
    )


def call(stub, method, *messages, **fields):
    """Make an RPC from a request's fields or a stream's messages. Streamed replies give a list."""
    rpc = _RPCS[method]
    kind = getattr(pb, rpc.input_type.name)
    request = iter([kind(**each) for each in messages]) if rpc.client_streaming else kind(**fields)
    reply = getattr(stub, method)(request, timeout=60)
    return list(reply) if rpc.server_streaming else reply


def fit(stub, model_id, rows, **fields):
    return call(stub, "Fit", model_id=model_id, rows=matrix(rows), **fields).model


def add(stub, model_id, rows, **fields):
    return call(stub, "PartialFit", model_id=model_id, rows=matrix(rows), **fields)


def get(stub, model_id, **fields):
    return call(stub, "GetModel", model_id=model_id, **fields).model


def info(stub, model_id):
    return call(stub, "GetModelInfo", model_id=model_id).info


def header(model_id, **fields):
    return {"header": {"model_id": model_id, **fields}}


def chunk(rows, form="<f8", **fields):
    return {"chunk": {"rows": matrix(rows, form)}, **fields}


def assert_holds(stub, model_id, rows, **choice):
    """The model has each of these rows exactly once, by its count, mean and covariance."""
    model = get(stub, model_id, **choice)
    blocks = call(stub, "GetCovariance", model_id=model_id, as_bytes=True, **choice)
    assert model.n_samples == len(rows), f"{model.n_samples} rows in place of {len(rows)}"
    np.testing.assert_allclose(model.mean, np.mean(rows, axis=0), rtol=0, atol=1e-10)
    covariance = array(*(block.rows for block in blocks))
    np.testing.assert_allclose(covariance, np.cov(rows, rowvar=False), rtol=0, atol=1e-9)


@contextmanager
def refused(code, reason, naming=""):
    """Expect this status and ErrorInfo, with a short message that holds `naming`."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    failure, detail = caught.value, error_details_pb2.ErrorInfo()
    assert failure.code().name == code, failure.details()
    assert rpc_status.from_call(failure).details[0].Unpack(detail)
    assert (detail.domain, detail.reason) == ("streampca", reason), failure.details()
    assert naming in failure.details()
    assert len(failure.details()) < 1000


class Conversation:
    """A stream that stays open between messages."""

    def __init__(self, stub, method):
        rpc = _RPCS[method]
        self._kind, self._outgoing = getattr(pb, rpc.input_type.name), queue.SimpleQueue()
        start = getattr(stub, method) if rpc.server_streaming else getattr(stub, method).future
        self.call = start(iter(self._outgoing.get, None), timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call.cancel()
        self.end()

    def send(self, message):
        self._outgoing.put(self._kind(**message))

    def ask(self, message):
        self.send(message)
        return next(self.call)

    def end(self):
        self._outgoing.put(None)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
