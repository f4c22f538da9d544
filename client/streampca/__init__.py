"""Exact, durable PCA as a streaming gRPC service: the Python SDK."""

from importlib import import_module
from typing import TYPE_CHECKING

from streampca import _old_pickles
from streampca._core.errors import AbortedError as AbortedError
from streampca._core.errors import AlreadyExistsError as AlreadyExistsError
from streampca._core.errors import DataLossError as DataLossError
from streampca._core.errors import DeadlineExceededError as DeadlineExceededError
from streampca._core.errors import Error as Error
from streampca._core.errors import FailedPreconditionError as FailedPreconditionError
from streampca._core.errors import InternalError as InternalError
from streampca._core.errors import InvalidArgumentError as InvalidArgumentError
from streampca._core.errors import NotFoundError as NotFoundError
from streampca._core.errors import PermissionDeniedError as PermissionDeniedError
from streampca._core.errors import ResourceExhaustedError as ResourceExhaustedError
from streampca._core.errors import UnauthenticatedError as UnauthenticatedError
from streampca._core.errors import UnavailableError as UnavailableError

_old_pickles.install()

# These load on first use, so that a command can start, and set up BLAS, before NumPy is imported.
_LAZY_MODULES = {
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
    from streampca._client.aio.client import AsyncClient as AsyncClient
    from streampca._client.aio.monitor import AsyncMonitor as AsyncMonitor
    from streampca._client.aio.stream import AsyncStream as AsyncStream
    from streampca._client.blocking.client import Client as Client
    from streampca._client.blocking.monitor import Monitor as Monitor
    from streampca._client.blocking.stream import Stream as Stream
    from streampca._client.local_server import local as local
    from streampca._client.results.model import Acknowledgement as Acknowledgement
    from streampca._client.results.model import Model as Model
    from streampca._client.results.model import ModelInfo as ModelInfo
    from streampca._client.results.reports import Drift as Drift
    from streampca._client.results.reports import Report as Report
    from streampca._client.results.scores import Revision as Revision
    from streampca._client.results.scores import Scores as Scores
    from streampca._client.transport.credentials import Credentials as Credentials
    from streampca._core.gaps import Gaps as Gaps
    from streampca._core.options import Options as Options
else:
    __all__ = sorted([*_LAZY_MODULES, *(name for name in dir() if name.endswith("Error"))])

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'streampca' has no attribute {name!r}")
        return getattr(import_module(f"streampca.{_LAZY_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
