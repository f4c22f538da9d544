"""The one place where a command gets its client."""

import os
from contextlib import AbstractContextManager, suppress

from platformdirs import user_data_path

import streampca
from streampca._cli.errors import UsageError
from streampca._cli.options import ConnectionOptions


def connect(connection: ConnectionOptions) -> AbstractContextManager["streampca.Client"]:
    """A client of the named server, or else of a private one. Options override variables."""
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


def find_model(pca: "streampca.Client", model_id: str) -> "streampca.ModelInfo | None":
    with suppress(streampca.NotFoundError):
        return pca.get_model_info(model_id)
    return None
