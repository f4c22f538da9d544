"""The one place where a command gets its client."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

from platformdirs import user_data_path

import streampca
from streampca._cli.errors import UsageError
from streampca._cli.options import ConnectionOptions


def connect(connection: ConnectionOptions) -> AbstractContextManager["streampca.Client"]:
    """A client of the named server, or else of a private one. An option beats a variable."""
    if connection.server is not None and connection.store is not None:
        raise UsageError("give --server or --store, not both: a server has its own store")
    address = connection.server
    if address is None and connection.store is None:
        address = os.environ.get("STREAMPCA_SERVER") or None
    if address is not None:
        return streampca.Client(address)
    if connection.store is not None:
        return streampca.local(connection.store)
    return streampca.local(os.environ.get("STREAMPCA_STORE") or user_data_path("streampca"))


@contextmanager
def connecting(connection: ConnectionOptions) -> Iterator[Future["streampca.Client"]]:
    """A client to come, so that a file can be read while the server starts."""
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        yield pool.submit(stack.enter_context, connect(connection))
