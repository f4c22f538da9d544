"""The server's peak memory, under senders who together offer far more than it may hold."""

import re
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest

import streampca
from streampca._core.limits import MAX_FEATURES
from streampca.v1 import pca_pb2 as pb
from streampca_server.rpc.parsing import memory_for
from tests.rpc import raw
from tests.rpc.raw import Conversation, refused, wait_until
from tests.support.data import B
from tests.support.scraping import METRICS, events, scrape

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux records a peak")
# Without BDP probing a reply waits at the server until it is read.
CHANNEL = ("grpc.max_receive_message_length", -1), ("grpc.http2.bdp_probe", 0)
ROWS_OF_8_MB = raw.matrix(np.zeros((500_000, 2)))
ONE = {"n_components": 1}


class Flood:
    def __init__(self, server):
        self.server, self._channel = server, server.channel(*CHANNEL, ("grpc.enable_retries", 0))
        raw.fit(server.stub(), "b", B, options=ONE)
        raw.fit(server.stub(), "wide", np.eye(3, 3000), options=ONE)
        self._before = self._peak()

    def start(self, n_calls, rpc, *messages):
        data = [each if isinstance(each, bytes) else each.SerializeToString() for each in messages]
        method = self._channel.stream_stream(f"/streampca.v1.PcaService/{rpc}")
        return [method(iter(data), timeout=100) for _ in range(n_calls)]

    def assert_survived(self, megabytes):
        assert self._peak() - self._before < megabytes * 1e6
        wait_until(lambda: scrape(self.server)["bytes_in_flight"] == 0)
        with streampca.Client(self.server.address, retry_for=30) as pca:
            assert pca.transform("b", np.zeros((500_000, 2))).shape == (500_000, 1)

    def _peak(self):
        status = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])


@pytest.fixture
def flood(start_server):
    return Flood(start_server(METRICS, "--max-in-flight=64MiB"))


def outcomes(calls):
    for call in calls:
        with suppress(grpc.RpcError):
            list(call)
    return Counter(call.code().name for call in calls)


def test_1600_megabytes_of_unary_requests(flood):
    calls = flood.start(200, "Transform", pb.TransformRequest(model_id="b", rows=ROWS_OF_8_MB))
    assert set(outcomes(calls)) == {"OK", "RESOURCE_EXHAUSTED"}
    flood.assert_survived(800)


def test_1600_megabytes_on_streams_meet_the_last_guard(start_server):
    flood = Flood(start_server(METRICS, "--max-in-flight=64MiB", "--max-memory=200MB"))
    messages = raw.header("b"), {"rows": ROWS_OF_8_MB}
    calls = flood.start(200, "TransformStream", *(pb.TransformStreamRequest(**m) for m in messages))
    assert set(outcomes(calls)) - {"OK"} == {"RESOURCE_EXHAUSTED"}
    assert events(flood.server, "memory is short")
    flood.assert_survived(800)


def test_the_last_guard_also_sees_slow_growth(start_server):
    server = start_server()
    server.flags = [f"--max-memory={psutil.Process(server.process.pid).memory_info().rss + 10**7}"]
    server.restart()
    # Rows this wide are kept as they are. They come at well under 1% of the server in each check.
    row = raw.chunk(np.ones((1, 20_000)))
    with Conversation(server.stub(), "FitStream") as upload:
        upload.send(raw.header("m"))
        for _ in range(600):
            if not upload.call.done():
                upload.send(row)
                time.sleep(0.02)
        upload.end()
        with refused("RESOURCE_EXHAUSTED", "OVERLOADED", "memory"):
            upload.call.result()


@pytest.mark.parametrize(
    ("rpc", "message"),
    [
        (
            "InverseTransform",
            pb.InverseTransformRequest(model_id="wide", scores=raw.matrix([[0]] * 1000)),
        ),
        ("GetCovariance", pb.GetCovarianceRequest(model_id="wide", as_bytes=True)),
    ],
    ids=["24 MB each", "72 MB each"],
)
def test_small_requests_for_large_replies_that_nobody_reads(flood, rpc, message):
    calls = flood.start(30, rpc, message)
    wait_until(lambda: scrape(flood.server).get(f"calls_total RESOURCE_EXHAUSTED {rpc}") == 29)
    assert scrape(flood.server)["bytes_in_flight"] > 64 << 20
    for call in calls:
        call.cancel()
    flood.assert_survived(250)


def test_a_message_that_would_swell_when_parsed(flood):
    request = pb.TransformRequest(feature_names=["ab"]).SerializeToString() * 5_000_000
    with refused("RESOURCE_EXHAUSTED", "MESSAGE_LIMIT", "fields"):
        list(*flood.start(1, "Transform", request))
    flood.assert_survived(150)


def test_names_are_counted_at_any_depth_and_rows_are_not():
    names = {"model_id": "m", "revision": 2**40, "feature_names": ["ab"] * MAX_FEATURES}
    for message in (
        pb.ScoreRequest(**names, false_alarm_rate=0.1),
        pb.CallStreamRequest(score=names),
    ):
        assert memory_for(type(message), message.SerializeToString()) > 100 * MAX_FEATURES
    data = pb.TransformRequest(rows=raw.matrix(np.ones((10_000, 2)), "list")).SerializeToString()
    assert memory_for(pb.TransformRequest, data) < 3.1 * len(data)


@pytest.mark.parametrize("seed", range(20))
def test_damaged_bytes_are_left_to_the_parser(stub, server, seed):
    data = np.random.default_rng(seed).bytes(70_000) if seed else b"\xff" * 70_000
    with refused("INVALID_ARGUMENT", "INVALID_MESSAGE"):
        server.channel().unary_unary("/streampca.v1.PcaService/Transform")(data)
