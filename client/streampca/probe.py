"""`python -m streampca.probe ADDRESS` exits with 0 if the server there is serving, else with 1."""

import argparse
import sys

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from streampca.wire.status import decode_error

_SERVICE = "streampca.v1.PcaService"
_TIMEOUT_SECONDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m streampca.probe", description=__doc__)
    parser.add_argument("address", help="HOST:PORT or unix:PATH")
    address = parser.parse_args().address
    # Docker hands its proxy settings to containers, and a probe must ask the server itself.
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            reply = HealthStub(channel).Check(
                HealthCheckRequest(service=_SERVICE), timeout=_TIMEOUT_SECONDS
            )
        except grpc.RpcError as failure:
            sys.exit(str(decode_error(failure, address)))
    if reply.status != HealthCheckResponse.SERVING:
        sys.exit(f"streampca at {address} is not serving")


if __name__ == "__main__":
    main()
