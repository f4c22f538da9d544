"""SIGTERM lets calls under way finish, and waits for nothing else."""

import signal
import time

import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import Conversation, chunk, header, refused
from tests.support.data import B


def assert_exits_cleanly(server):
    assert server.process.wait(timeout=20) == 0
    assert "Traceback" not in server.log.read_text()


def test_sigterm_finishes_an_upload_and_ends_idle_streams(start_server):
    server = start_server("--drain-seconds=100")
    stub = server.stub()
    raw.fit(stub, "old", B)
    watch = health_pb2_grpc.HealthStub(server.channel()).Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    with (
        Conversation(stub, "FitStream") as upload,
        Conversation(stub, "PartialFitStream") as feeding,
        Conversation(stub, "TransformStream") as projecting,
    ):
        upload.send(header("new"))
        feeding.ask(header("old"))
        projecting.send(header("old"))
        projecting.ask({"rows": raw.matrix(B)})
        upload.send(chunk(B))

        server.process.send_signal(signal.SIGTERM)
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        for _ in range(15):
            upload.send(chunk(B))
            time.sleep(0.1)
        upload.send({"commit": {}})
        upload.end()
        assert upload.call.result().model.n_samples == 64
        for idle in (feeding, projecting):
            with refused("UNAVAILABLE", "SHUTTING_DOWN"):
                next(idle.call)
        assert_exits_cleanly(server)

    server.restart()
    raw.assert_holds(server.stub(), "new", np.tile(B, (16, 1)))


def test_sigterm_acknowledges_all_that_a_busy_stream_has_counted(start_server):
    server, replies = start_server("--drain-seconds=100"), []

    def messages():
        yield pb.PartialFitStreamRequest(**header("m"))
        for sent in range(100_000):
            if sent == 500:
                raw.wait_until(lambda: len(replies) > 1)
                server.process.send_signal(signal.SIGTERM)
            yield pb.PartialFitStreamRequest(**chunk(B))

    with refused("UNAVAILABLE", "SHUTTING_DOWN"):
        replies.extend(server.stub().PartialFitStream(messages(), timeout=60))
    assert_exits_cleanly(server)
    server.restart()
    raw.assert_holds(server.stub(), "m", np.tile(B, (len(replies) - 1, 1)))


def test_a_caller_that_never_reads_cannot_outlast_the_drain(start_server):
    server = start_server("--drain-seconds=0.5")
    stub = server.stub()
    raw.fit(stub, "m", np.eye(3, 2000))
    with Conversation(stub, "InverseTransformStream") as stream:
        stream.send(header("m"))
        stream.ask({"scores": raw.matrix(np.zeros((20_000, 3)))})
        server.process.send_signal(signal.SIGINT)
        assert_exits_cleanly(server)
