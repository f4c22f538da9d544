"""Taking an address for this server alone, with TLS if it is asked for."""

import errno
import socket
import ssl
from pathlib import Path
from typing import Any

import grpc

from streampca._core.errors import InvalidArgumentError, UnavailableError
from streampca_server.settings import Settings

_IN_USE = "the address is in use; stop what has it, or give another"


def bind(server: grpc.aio.Server, settings: Settings) -> str:
    """Returns the address with its port filled in."""
    listen, credentials = settings.listen, _credentials(settings)
    try:
        if settings.worker_number is None:
            _check_free(listen)
        if credentials is None:
            port = server.add_insecure_port(listen)
        else:
            port = server.add_secure_port(listen, credentials)
    except RuntimeError:
        raise _unusable(listen, "it is not this machine's, or this user may not take it") from None
    return listen if listen.startswith("unix:") else f"{listen.rpartition(':')[0]}:{port}"


def reserve(listen: str) -> socket.socket:
    """Hold a port that workers are to share. It does not listen, so it gets no calls."""
    _check_free(listen)
    family, address = _resolve(listen)[0]
    reservation = socket.socket(family)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        reservation.setsockopt(socket.SOL_SOCKET, option, 1)
    try:
        reservation.bind(address)
    except OSError as error:
        raise _unusable(listen, str(error.strerror)) from None
    # Left on, it would let a rival listen here while no worker does.
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    return reservation


def announce(address: str) -> None:
    """The one line on standard output, for a parent that waits for it."""
    print(f"streampca is listening on {address}", flush=True)


def _check_free(listen: str) -> None:
    if listen.startswith("unix:"):
        if not (path := Path(listen.removeprefix("unix:"))).parent.is_dir():
            raise _unusable(listen, f"there is no directory {path.parent}")
        # gRPC would unlink a live server's socket and take its place.
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0 or (path.exists() and not path.is_socket()):
                raise _unusable(listen, _IN_USE)
        return
    # gRPC is content with any one of a name's addresses, and would share the name with a rival.
    for family, address in _resolve(listen):
        try:
            socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise _unusable(listen, _IN_USE) from None


def _resolve(listen: str) -> list[tuple[socket.AddressFamily, Any]]:
    host, _, port = listen.rpartition(":")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        raise _unusable(listen, "no such host is known") from None
    return [(family, address) for family, *_, address in found]


def _unusable(listen: str, cause: str) -> UnavailableError:
    return UnavailableError(f"cannot listen on {listen}: {cause}")


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    certificate, key, authority = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if certificate is None or key is None:
        return None
    # gRPC would report bad files only as a failure to bind.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
        if authority:
            context.load_verify_locations(authority)
    except ssl.SSLError as error:
        raise InvalidArgumentError(
            f"TLS needs PEM files, with an unencrypted key that matches {certificate}: {error}"
        ) from None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), certificate.read_bytes())],
        root_certificates=authority.read_bytes() if authority else None,
        require_client_auth=authority is not None,
    )
