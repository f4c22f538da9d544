"""`python -m streampca.probe ADDRESS` exits with 0 if the server there is serving, else with 1."""

import argparse
import sys

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from streampca._client.transport.credentials import Credentials, channel_credentials
from streampca._core.errors import Error
from streampca._wire.status import decode_error

_SERVICE = "streampca.v1.PcaService"
_TIMEOUT_SECONDS = 3
# Docker hands its proxy settings to containers, and a probe must ask the server itself.
_OPTIONS = [("grpc.enable_http_proxy", 0)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m streampca.probe", description=__doc__)
    parser.add_argument("address", help="HOST:PORT or unix:PATH")
    parser.add_argument(
        "--plain", action="store_true", help="no TLS, whatever STREAMPCA_CA_FILE and its like say"
    )
    arguments = parser.parse_args()
    address = arguments.address
    try:
        tls = None if arguments.plain else channel_credentials(Credentials.from_environment())
        with (
            grpc.secure_channel(address, tls, _OPTIONS)
            if tls
            else grpc.insecure_channel(address, _OPTIONS)
        ) as channel:
            request = HealthCheckRequest(service=_SERVICE)
            reply = HealthStub(channel).Check(request, timeout=_TIMEOUT_SECONDS)
    except grpc.RpcError as failure:
        sys.exit(str(decode_error(failure, address)))
    except Error as error:
        sys.exit(str(error))
    if reply.status != HealthCheckResponse.SERVING:
        sys.exit(f"streampca at {address} is not serving")


if __name__ == "__main__":
    main()
