"""Large, wide, idle and endless calls, on channels with gRPC's default settings."""

import threading
import time
from contextlib import ExitStack

import grpc
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from numpy.testing import assert_allclose

from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import call, chunk, fit, header, matrix, refused
from tests.support.data import B, correlated

MIB = 1 << 20


def assert_answers_promptly(server, model_id):
    health_pb2_grpc.HealthStub(server.channel()).Check(health_pb2.HealthCheckRequest(), timeout=5)
    request = pb.TransformRequest(model_id=model_id, rows=matrix(B))
    scores = server.stub().Transform(request, timeout=5).scores
    assert_allclose(raw.array(scores), raw.B_SCORES, atol=1e-12)


@pytest.mark.parametrize("form", ["<f8", "list"])
def test_replies_are_chunked_by_their_own_size(stub, model_id, form):
    rows = correlated(10_000, 64)
    model = fit(stub, model_id, rows, options={"n_components": 2})
    there = call(stub, "TransformStream", header(model_id), {"rows": matrix(rows, form)})
    scores = raw.array(*(reply.scores for reply in there))
    back = call(stub, "InverseTransformStream", header(model_id), {"scores": matrix(scores, form)})
    components = raw.array(model.components)
    assert_allclose(scores, (rows - model.mean) @ components.T, atol=1e-10)
    assert_allclose(raw.array(*(r.rows for r in back)), scores @ components + model.mean)


def test_a_1024_square_model_is_fetched_in_blocks(stub, model_id):
    rows = np.random.default_rng(0).normal(size=(1100, 1024))
    model = fit(stub, model_id, rows)
    assert not model.HasField("components")
    blocks = call(stub, "GetComponents", model_id=model_id, revision=model.revision)
    components = raw.array(*(block.rows for block in blocks))
    assert_allclose(
        components.T * model.explained_variance @ components, np.cov(rows.T), atol=1e-10
    )
    raw.assert_holds(stub, model_id, rows)


@pytest.mark.parametrize("width", [70_000, 131_072])
def test_two_very_wide_rows_are_solved(stub, model_id, width):
    rows = np.random.default_rng(0).normal(size=(2, width))
    model = fit(stub, model_id, rows)
    assert_allclose(model.explained_variance, [rows.var(axis=0, ddof=1).sum(), 0])
    with refused("RESOURCE_EXHAUSTED", "STATE_LIMIT", "1 GiB"):
        call(stub, "GetCovariance", model_id=model_id)
    # The answer would take more than 50 GB.
    with refused("RESOURCE_EXHAUSTED", "MESSAGE_LIMIT", "InverseTransformStream"):
        call(stub, "InverseTransform", model_id=model_id, scores=matrix(np.zeros((100_000, 2))))


def test_a_message_past_the_limit_is_refused(server, stub, model_id):
    with pytest.raises(grpc.RpcError) as caught:
        fit(server.stub(), model_id, np.zeros((4 * MIB, 2)))
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert fit(stub, model_id, B).revision == 1


def test_500_idle_streams_hold_nobody_up(server, stub, model_id):
    fit(stub, model_id, B)
    with ExitStack() as streams:
        for _ in range(500):
            stream = streams.enter_context(raw.Conversation(stub, "PartialFitStream"))
            assert stream.ask(header(model_id)).revision == 1
        assert_answers_promptly(server, model_id)


def test_a_large_fit_holds_nobody_up(server, stub, model_id):
    fit(stub, model_id, B)
    rows = np.random.default_rng(0).normal(size=(2000, 1500))
    large = server.stub().Fit.future(pb.FitRequest(model_id=f"{model_id}-2", rows=matrix(rows)))
    answered = 0
    while not large.done():
        assert_answers_promptly(server, model_id)
        answered += 1
    assert large.result().model.n_samples == 2000
    assert answered >= 5


def test_a_stream_that_is_silent_between_pings_stays_open(server, model_id):
    stub = server.stub(("grpc.keepalive_time_ms", 200), ("grpc.http2.max_pings_without_data", 0))
    with raw.Conversation(stub, "PartialFitStream") as stream:
        stream.ask(header(model_id))
        time.sleep(4.5)
        assert stream.ask(chunk(B)).n_samples == 4


@pytest.mark.parametrize("method", ["TransformStream", "InverseTransformStream"])
def test_a_sender_that_never_reads_is_held_back(server, stub, model_id, method):
    fit(stub, model_id, B)
    kind, field = getattr(pb, f"{method}Request"), "scores" if "Inverse" in method else "rows"
    message = kind(**{field: matrix(np.ones((MIB // 16, 2)))})
    process, moved = psutil.Process(server.process.pid), threading.Event()
    before, sent = process.memory_info().rss, 0

    def messages():
        nonlocal sent
        yield kind(**header(model_id))
        while sent < 600:
            sent += 1
            moved.set()
            yield message

    stream = getattr(server.stub(), method)(messages(), timeout=60)
    while moved.wait(1):
        moved.clear()
    grown = process.memory_info().rss - before
    assert_answers_promptly(server, model_id)
    stream.cancel()
    assert 0 < sent < 300
    assert grown < 200 * MIB
