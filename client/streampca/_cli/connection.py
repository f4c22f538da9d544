"""The one place where a command gets its client."""

import os
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Annotated

from platformdirs import user_data_path

import streampca
from streampca._cli.errors import UsageError
from streampca._cli.options import server_option


@dataclass(frozen=True)
class ConnectionOptions:
    server: Annotated[
        str | None,
        server_option("HOST:PORT[,HOST:PORT...], or set STREAMPCA_SERVER.", metavar="ADDRESS"),
    ] = None
    store: Annotated[
        str | None,
        server_option(
            "Without a server: where models are kept, or set STREAMPCA_STORE.", metavar="DIR"
        ),
    ] = None

    def connect(self) -> AbstractContextManager["streampca.Client"]:
        """A client of the named server, or else of a private one. Options override variables."""
        if self.server is not None and self.store is not None:
            raise UsageError("give --server or --store, not both: a server has its own store")
        if self.store is not None:
            return streampca.local(self.store)
        if self.server is not None:
            return streampca.Client(self.server)
        if address := os.environ.get("STREAMPCA_SERVER"):
            return streampca.Client(address)
        return streampca.local(os.environ.get("STREAMPCA_STORE") or user_data_path("streampca"))


def find_model(pca: "streampca.Client", model_id: str) -> "streampca.ModelInfo | None":
    with suppress(streampca.NotFoundError):
        return pca.get_model_info(model_id)
    return None
