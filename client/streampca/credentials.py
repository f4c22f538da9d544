"""How a client proves who it is, and checks who the server is."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from streampca.addresses import is_loopback
from streampca.errors import InvalidArgumentError

File = str | os.PathLike[str]
_YES = "1", "true", "yes", "on"


@dataclass(frozen=True, slots=True, kw_only=True)
class Credentials:
    """A bearer token, TLS, or both. Files are PEM, and are read when a client is made.

    TLS is used if `tls` is set or any certificate is named. Without `ca_file` the server is checked
    against gRPC's bundled authorities. `cert_file` and `key_file` are for mutual TLS.
    """

    token: str | None = field(default=None, repr=False)
    token_file: File | None = None
    tls: bool = False
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    allow_cleartext_token: bool = False

    @staticmethod
    def from_environment() -> "Credentials":
        """Each field from its variable, as in STREAMPCA_TOKEN and STREAMPCA_CA_FILE."""

        def read(name: str) -> str | None:
            return os.environ.get(f"STREAMPCA_{name}") or None

        return Credentials(
            token=read("TOKEN"),
            token_file=read("TOKEN_FILE"),
            tls=(read("TLS") or "").lower() in _YES,
            ca_file=read("CA_FILE"),
            cert_file=read("CERT_FILE"),
            key_file=read("KEY_FILE"),
            allow_cleartext_token=(read("ALLOW_CLEARTEXT_TOKEN") or "").lower() in _YES,
        )


def channel_credentials(given: Credentials) -> grpc.ChannelCredentials | None:
    if not _uses_tls(given):
        return None
    if bool(given.cert_file) != bool(given.key_file):
        raise _unusable("mutual TLS needs both cert_file and key_file")
    files = given.ca_file, given.key_file, given.cert_file
    return grpc.ssl_channel_credentials(*(_read(file) if file else None for file in files))


def call_metadata(given: Credentials, address: str) -> tuple[tuple[str, str], ...] | None:
    token = given.token or (
        given.token_file and _read(given.token_file).decode("utf-8-sig", "replace")
    )
    if not (given.token or given.token_file):
        return None
    # gRPC's own complaint about a header would quote it.
    if not (isinstance(token, str) and re.fullmatch(r"[!-~]+", token := token.strip())):
        raise _unusable("the token must be one word of printable ASCII")
    if not (_uses_tls(given) or is_loopback(address) or given.allow_cleartext_token):
        raise _unusable(
            f"the token would travel to {address} in clear text; use TLS, or set "
            "allow_cleartext_token (STREAMPCA_ALLOW_CLEARTEXT_TOKEN=1)"
        )
    return (("authorization", f"Bearer {token}"),)


def _uses_tls(given: Credentials) -> bool:
    return bool(given.tls or given.ca_file or given.cert_file or given.key_file)


def _read(file: File) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        # Not the name, in case a secret was given in its place.
        raise _unusable(f"a file of the credentials cannot be read: {error.strerror}") from None


def _unusable(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(message, "INVALID_CREDENTIALS")
