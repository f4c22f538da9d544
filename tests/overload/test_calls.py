"""Past each bound on calls, the next is refused at once, and the server recovers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import numpy as np
import pytest

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import Conversation, chunk, header, refused, wait_until
from tests.support.data import B
from tests.support.health import health_of
from tests.support.scraping import METRICS, scrape
from tests.support.servers import Server

GET = {"get_model": {"model_id": "b"}}
# Three copies of either count, so one is within 8 MiB and two are not.
ROWS_OF_2_MB, NAMES_OF_2_MB = np.zeros((125_000, 2)), [f"{n:0200}" for n in range(9000)]


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    flags = "--max-calls=2", "--max-streams=3", "--max-in-flight=8MiB"
    with Server(tmp_path_factory.mktemp("limited"), METRICS, *flags) as running:
        raw.fit(running.stub(), "b", B)
        yield running


@pytest.fixture
def stub(limited):
    """Whatever a test has left open when it ends is given back."""
    yield limited.stub()
    gauges = "bytes_in_flight", *(f"open_calls {kind}" for kind in ("unary", "stream", "line"))
    wait_until(lambda: not any(map(scrape(limited).get, gauges)))
    assert raw.get(limited.stub(), "b").n_samples == 4


def overloaded(naming):
    return refused("RESOURCE_EXHAUSTED", "OVERLOADED", naming)


def stalled_call(server, stack):
    """A unary call whose request never comes."""
    released = threading.Event()
    stack.callback(released.set)
    method = server.channel().stream_unary("/streampca.v1.PcaService/GetModel")
    call = method.future(iter(released.wait, True))
    stack.callback(call.cancel)


def test_streams(limited, stub):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(Conversation(stub, "PartialFitStream")).ask(header("b"))
        with overloaded("3 stream calls"):
            raw.call(stub, "GetComponents", model_id="b")
        assert raw.get(stub, "b").n_samples == 4
        assert raw.call(stub, "CallStream", GET)


def test_unary_calls_whether_carried_or_not(limited, stub):
    with ExitStack() as stack:
        for _ in range(2):
            stalled_call(limited, stack)
        wait_until(lambda: scrape(limited)["open_calls unary"] == 2)
        with overloaded("2 unary calls"):
            raw.get(stub, "b")
        with overloaded("2 unary calls"):
            raw.call(stub, "CallStream", GET)
        assert health_of(limited.address) == "SERVING"


def test_idle_lines_lock_nobody_out(limited, stub):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(Conversation(stub, "CallStream")).ask(GET)
        with overloaded("3 line calls"):
            raw.call(stub, "CallStream", GET)
        with streampca.Client(limited.address, retry_for=0) as pca:
            assert [pca.get_model("b").n_samples for _ in range(20)] == [4] * 20
            assert pca.get_covariance("b").shape == (2, 2)


def test_clients_that_fall_idle_give_up_their_lines(limited, stub):
    before = scrape(limited).get("calls_total OK CallStream", 0)
    with ExitStack() as stack:
        for _ in range(10):
            pca = stack.enter_context(streampca.Client(limited.address, retry_for=0))
            assert all(pca.get_model("b").revision == 1 for _ in range(8))
        wait_until(lambda: scrape(limited)["open_calls line"] == 0)
        assert scrape(limited)["calls_total OK CallStream"] > before


@pytest.mark.parametrize(
    ("rpc", "messages"),
    [
        ("TransformStream", [header("b"), {"rows": raw.matrix(ROWS_OF_2_MB)}]),
        ("TransformStream", [header("b", feature_names=NAMES_OF_2_MB)]),
        ("FitStream", [header("new"), chunk(ROWS_OF_2_MB)]),
        ("ImportModel", [header("new"), *[{"data": bytes(20_000)}] * 150]),
        (
            "Decompose",
            [{"header": {}}, {"chunk": {"moments": {"n_samples": 999, "mean": [0] * 550}}}],
        ),
    ],
    ids=["last message", "header", "upload", "file", "declared moments"],
)
def test_what_a_waiting_stream_holds_counts(limited, stub, rpc, messages):
    large = {"model_id": "b", "rows": raw.matrix(ROWS_OF_2_MB)}
    with Conversation(stub, rpc) as stream:
        for message in messages:
            stream.send(message)
        wait_until(lambda: scrape(limited)["bytes_in_flight"] > 5e6)
        with overloaded("8 MiB in flight"):
            raw.call(stub, "PartialFit", **large)
        assert raw.call(stub, "Transform", model_id="b", rows=raw.matrix(B)).revision == 1
    wait_until(lambda: scrape(limited)["bytes_in_flight"] == 0)
    # On its own it may pass the limit.
    assert raw.call(stub, "Transform", **large).scores.rows == len(ROWS_OF_2_MB)


def test_a_write_is_not_refused_for_the_size_of_its_reply(limited, stub, model_id):
    rows = np.random.default_rng(0).normal(size=(2, 1300)).astype("<f4")
    with Conversation(stub, "FitStream") as hog:
        hog.send(header("new"))
        hog.send(chunk(np.zeros((200_000, 2))))
        wait_until(lambda: scrape(limited)["bytes_in_flight"] > 8 << 20)
        assert raw.call(stub, "Fit", model_id=model_id, rows=raw.matrix(rows, "<f4")).model.revision
        with overloaded("in flight"):
            raw.get(stub, model_id)


def test_the_sdk_retries_until_every_write_has_counted_once(limited, stub, model_id):
    rows = np.random.default_rng(0).normal(size=(120, 3))
    with streampca.Client(limited.address, retry_for=60) as pca, ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda row: pca.partial_fit(model_id, row[None]), rows))
    assert scrape(limited)["calls_total RESOURCE_EXHAUSTED PartialFit"] > 0
    raw.assert_holds(stub, model_id, rows)


def test_compressed_requests_are_refused(stub):
    request = pb.TransformRequest(model_id="b", rows=raw.matrix(ROWS_OF_2_MB))
    with pytest.raises(grpc.RpcError, match="'gzip' is disabled"):
        stub.Transform(request, compression=grpc.Compression.Gzip)
