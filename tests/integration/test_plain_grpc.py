"""What a caller sees who has only the proto and gRPC's standard services."""

import subprocess
import sys

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from numpy.testing import assert_allclose

from streampca.v1 import pca_pb2 as pb
from streampca.v1.pca_pb2_grpc import PcaServiceStub
from tests.support.data import B


def matrix(rows):
    return pb.Matrix(rows=len(rows), columns=rows.shape[1], values=rows.ravel())


def probe(address):
    command = [sys.executable, "-m", "streampca.probe", address]
    return subprocess.run(command, capture_output=True, text=True)


def test_health_and_reflection_are_served(channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == health_pb2.HealthCheckResponse.SERVING
    assert "streampca.v1.PcaService" in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_the_probe_tells_a_server_from_none(address, tmp_path, monkeypatch):
    assert probe(address).returncode == 0
    monkeypatch.chdir(tmp_path)  # Its full path may be too long for a socket.
    refused = probe("unix:absent")
    assert refused.returncode == 1
    assert "cannot reach streampca at unix:absent" in refused.stderr


def test_a_bad_batch_changes_nothing(channel, model_id):
    stub = PcaServiceStub(channel)
    stub.Fit(pb.FitRequest(model_id=model_id, rows=matrix(B)))
    with pytest.raises(grpc.RpcError) as refusal:
        stub.PartialFit(
            pb.PartialFitRequest(model_id=model_id, rows=matrix(np.array([[1, 2], [3, np.nan]])))
        )
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "row 1, column 1" in refusal.value.details()

    reply = stub.Transform(pb.TransformRequest(model_id=model_id, rows=matrix(B)))
    assert_allclose(reply.scores.values, [10, 0, -10, 0, 0, -5, 0, 5], atol=1e-12)


def test_a_stream_resumes_without_counting_a_row_twice(channel, model_id):
    def send(*sequences):
        header = pb.PartialFitStreamRequest(header={"model_id": model_id, "producer_id": "sensor"})
        batches = (
            pb.PartialFitStreamRequest(chunk={"rows": matrix(B)}, sequence=sequence)
            for sequence in sequences
        )
        return list(PcaServiceStub(channel).PartialFitStream(iter([header, *batches])))

    send(1, 2)
    position, repeated, new = send(2, 3)
    assert position.sequence == 2
    assert (repeated.duplicate, new.duplicate, new.n_samples) == (True, False, 12)
