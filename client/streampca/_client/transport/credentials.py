"""How a client proves who it is, and checks who the server is."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from streampca._core.errors import InvalidArgumentError
from streampca._core.pickles import public
from streampca._wire.addresses import is_loopback

File = str | os.PathLike[str]
_YES, _NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


@public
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

        def is_set(name: str) -> bool:
            # A slip of the pen must not turn TLS off.
            if (word := (read(name) or "0").lower()) not in _YES + _NO:
                raise _unusable(f"STREAMPCA_{name} must be one of {', '.join(_YES + _NO)}")
            return word in _YES

        return Credentials(
            token=read("TOKEN"),
            token_file=read("TOKEN_FILE"),
            tls=is_set("TLS"),
            ca_file=read("CA_FILE"),
            cert_file=read("CERT_FILE"),
            key_file=read("KEY_FILE"),
            allow_cleartext_token=is_set("ALLOW_CLEARTEXT_TOKEN"),
        )


def given_or_from_environment(given: Credentials | None) -> Credentials:
    if not isinstance(given, Credentials | None):
        raise _unusable(f"credentials must be a Credentials; got a {type(given).__name__}")
    return given or Credentials.from_environment()


def channel_credentials(given: Credentials) -> grpc.ChannelCredentials | None:
    if not _uses_tls(given):
        return None
    if bool(given.cert_file) != bool(given.key_file):
        raise _unusable("mutual TLS needs both cert_file and key_file")
    contents = [_read(given, name) for name in ("ca_file", "key_file", "cert_file")]
    # gRPC would report bad files only as a failure to connect.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if given.ca_file:
            context.load_verify_locations(given.ca_file)
    except ssl.SSLError:
        raise _unusable("ca_file holds no PEM certificate") from None
    try:
        if given.cert_file:
            context.load_cert_chain(given.cert_file, given.key_file, password="")
    except ssl.SSLError:
        raise _unusable("cert_file and key_file must be PEM, unencrypted, and a pair") from None
    return grpc.ssl_channel_credentials(*contents)


def call_metadata(given: Credentials, address: str) -> tuple[tuple[str, str], ...] | None:
    if not (given.token or given.token_file):
        return None
    token = given.token or (_read(given, "token_file") or b"").decode("utf-8-sig", "replace")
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


def _read(given: Credentials, name: str) -> bytes | None:
    try:
        return Path(file).read_bytes() if (file := getattr(given, name)) else None
    except OSError as error:
        # Not the path, in case a secret was given in its place.
        raise _unusable(f"{name} cannot be read: {error.strerror}") from None


def _unusable(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(message, "INVALID_CREDENTIALS")
