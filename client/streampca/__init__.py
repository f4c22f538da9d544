"""Exact, durable PCA as a streaming gRPC service: the Python SDK."""

from importlib import import_module
from typing import TYPE_CHECKING

from streampca.errors import (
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

# These load on first use, so that a command can start, and set up BLAS, before NumPy is imported.
_HOMES = {
    "Acknowledgement": "model",
    "AsyncClient": "aio.client",
    "AsyncMonitor": "aio.monitor",
    "AsyncStream": "aio.stream",
    "Client": "blocking.client",
    "Credentials": "credentials",
    "Drift": "reports",
    "Gaps": "gaps",
    "Model": "model",
    "ModelInfo": "model",
    "Monitor": "blocking.monitor",
    "Options": "options",
    "Report": "reports",
    "Scores": "scores",
    "Stream": "blocking.stream",
    "local": "private",
}

if TYPE_CHECKING:
    from streampca.aio.client import AsyncClient
    from streampca.aio.monitor import AsyncMonitor
    from streampca.aio.stream import AsyncStream
    from streampca.blocking.client import Client
    from streampca.blocking.monitor import Monitor
    from streampca.blocking.stream import Stream
    from streampca.credentials import Credentials
    from streampca.gaps import Gaps
    from streampca.model import Acknowledgement, Model, ModelInfo
    from streampca.options import Options
    from streampca.private import local
    from streampca.reports import Drift, Report
    from streampca.scores import Scores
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
    "Scores",
    "Stream",
    "UnauthenticatedError",
    "UnavailableError",
    "local",
]
