"""Servers' addresses."""

import os
from collections.abc import Sequence
from ipaddress import ip_address

from streampca._core.errors import InvalidArgumentError, quote

DEFAULT_ADDRESS = "127.0.0.1:50051"


def read_addresses(given: str | Sequence[str]) -> tuple[str, ...]:
    """One address, several comma-separated, or a list of them."""
    addresses = given.split(",") if isinstance(given, str) else given
    if not isinstance(addresses, Sequence) or not addresses or not all(map(_is_address, addresses)):
        raise InvalidArgumentError(
            f"the address is {quote(given)}; give HOST:PORT, such as {DEFAULT_ADDRESS}",
            "INVALID_ADDRESS",
        )
    return tuple(address.strip() for address in addresses)


def is_loopback(address: str) -> bool:
    """Whether nothing beyond this machine is involved. No name but localhost is trusted to be.

    >>> [is_loopback(at) for at in ("[::1]:1", "localhost:1", "0.0.0.0:1", "localhost.test:1")]
    [True, True, False, False]
    """
    host = address.rpartition(":")[0].strip("[]")
    try:
        return address.startswith("unix:") or host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def proxy_variable(address: str) -> str | None:
    """The variable whose proxy gRPC uses for this address, unless no_proxy exempts it."""
    names = () if is_loopback(address) else ("grpc_proxy", "https_proxy", "http_proxy")
    return next((name for name in names if os.environ.get(name)), None)


def _is_address(text: object) -> bool:
    return (
        isinstance(text, str)
        and bool(text.strip())
        and not text.startswith(("http://", "https://"))
    )
