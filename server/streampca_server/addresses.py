"""Taking an address for this server alone."""

import errno
import socket

import grpc

from streampca.errors import UnavailableError


def bind(server: grpc.aio.Server, listen: str) -> str:
    """Returns the address with its port filled in."""
    host, _, port = listen.rpartition(":")
    is_unix = listen.startswith("unix:")
    try:
        if _socket_answers(listen.removeprefix("unix:")) if is_unix else _is_taken(host, int(port)):
            raise UnavailableError(f"cannot listen on {listen}: the address is in use")
        bound = server.add_insecure_port(listen)
    except (RuntimeError, OSError):
        raise UnavailableError(
            f"cannot listen on {listen}: the address is in use, or is not one of this machine's"
        ) from None
    return listen if is_unix else f"{host}:{bound}"


def _socket_answers(path: str) -> bool:
    """gRPC would unlink a live server's socket and take its place."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


def _is_taken(host: str, port: int) -> bool:
    """gRPC is content with any one of a name's addresses, and would share the name with a rival."""
    for family, *_, address in socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM):
        try:
            socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False
