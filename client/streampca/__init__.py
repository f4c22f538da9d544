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
    ResourceExhaustedError,
    UnavailableError,
)

# These load on first use, so that a command can start, and set up BLAS, before NumPy is imported.
_HOMES = {
    "Acknowledgement": "model",
    "AsyncClient": "aio",
    "AsyncStream": "aio",
    "Client": "blocking",
    "Model": "model",
    "ModelInfo": "model",
    "Options": "options",
    "Scores": "scores",
    "Stream": "blocking",
    "local": "private",
}

if TYPE_CHECKING:
    from streampca.aio import AsyncClient, AsyncStream
    from streampca.blocking import Client, Stream
    from streampca.model import Acknowledgement, Model, ModelInfo
    from streampca.options import Options
    from streampca.private import local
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
    "AsyncStream",
    "Client",
    "DataLossError",
    "DeadlineExceededError",
    "Error",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "Model",
    "ModelInfo",
    "NotFoundError",
    "Options",
    "ResourceExhaustedError",
    "Scores",
    "Stream",
    "UnavailableError",
    "local",
]
