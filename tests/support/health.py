"""What a server's health service says."""

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.rpc.raw import wait_until


def health_of(address):
    with grpc.insecure_channel(address) as channel:
        reply = HealthStub(channel).Check(HealthCheckRequest(), timeout=10)
    return HealthCheckResponse.ServingStatus.Name(reply.status)


def await_health(address, status):
    wait_until(lambda: health_of(address) == status)
