"""Exact, durable PCA as a streaming gRPC service: the Python SDK."""

from importlib import import_module
from typing import TYPE_CHECKING

from streampca import _old_pickles
from streampca._core.errors import (
    AbortedError,
    AlreadyExistsError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)

_old_pickles.install()

# These load on first use, so that a command can start, and set up BLAS, before NumPy is imported.
_HOMES = {
    "Acknowledgement": "_client.results.model",
    "AsyncClient": "_client.aio.client",
    "AsyncMonitor": "_client.aio.monitor",
    "AsyncStream": "_client.aio.stream",
    "Client": "_client.blocking.client",
    "Credentials": "_client.transport.credentials",
    "Drift": "_client.results.reports",
    "Gaps": "_core.gaps",
    "Model": "_client.results.model",
    "ModelInfo": "_client.results.model",
    "Monitor": "_client.blocking.monitor",
    "Options": "_core.options",
    "Report": "_client.results.reports",
    "Revision": "_client.results.scores",
    "Scores": "_client.results.scores",
    "Stream": "_client.blocking.stream",
    "local": "_client.local_server",
}

if TYPE_CHECKING:
    from streampca._client.aio.client import AsyncClient
    from streampca._client.aio.monitor import AsyncMonitor
    from streampca._client.aio.stream import AsyncStream
    from streampca._client.blocking.client import Client
    from streampca._client.blocking.monitor import Monitor
    from streampca._client.blocking.stream import Stream
    from streampca._client.local_server import local
    from streampca._client.results.model import Acknowledgement, Model, ModelInfo
    from streampca._client.results.reports import Drift, Report
    from streampca._client.results.scores import Revision, Scores
    from streampca._client.transport.credentials import Credentials
    from streampca._core.gaps import Gaps
    from streampca._core.options import Options
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'streampca' has no attribute {name!r}")
        return getattr(import_module(f"streampca.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "AbortedError",
    "Acknowledgement",
    "AlreadyExistsError",
    "AsyncClient",
    "AsyncMonitor",
    "AsyncStream",
    "Client",
    "Credentials",
    "DataLossError",
    "DeadlineExceededError",
    "Drift",
    "Error",
    "FailedPreconditionError",
    "Gaps",
    "InternalError",
    "InvalidArgumentError",
    "Model",
    "ModelInfo",
    "Monitor",
    "NotFoundError",
    "Options",
    "PermissionDeniedError",
    "Report",
    "ResourceExhaustedError",
    "Revision",
    "Scores",
    "Stream",
    "UnauthenticatedError",
    "UnavailableError",
    "local",
]
