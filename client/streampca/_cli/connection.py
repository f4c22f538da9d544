"""The one place where a command gets its client."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

from platformdirs import user_data_path

import streampca
from streampca._cli.failures import UsageError
from streampca._cli.options import Place


def connect(place: Place) -> AbstractContextManager["streampca.Client"]:
    """A client of the named server, or else of a private one. An option beats a variable."""
    if place.server is not None and place.store is not None:
        raise UsageError("give --server or --store, not both: a server has its own store")
    address = place.server
    if address is None and place.store is None:
        address = os.environ.get("STREAMPCA_SERVER") or None
    if address is not None:
        return streampca.Client(address)
    if place.store is not None:
        return streampca.local(place.store)
    return streampca.local(os.environ.get("STREAMPCA_STORE") or user_data_path("streampca"))


@contextmanager
def connecting(place: Place) -> Iterator[Future["streampca.Client"]]:
    """A client to come, so that a file can be read while the server starts."""
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        yield pool.submit(stack.enter_context, connect(place))
