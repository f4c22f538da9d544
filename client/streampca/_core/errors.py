"""The errors of streampca. The server raises them, and the SDK raises the same ones again."""

from collections.abc import Sequence

from streampca._core.pickles import public


class Error(Exception):
    """The base of every streampca error. `reason` is a stable name for the cause."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class InvalidArgumentError(Error, ValueError):
    """The input is wrong in itself, or does not match the model's columns."""


class NotFoundError(Error, LookupError):
    """There is no such model, revision or tag."""


class AlreadyExistsError(Error):
    """The model ID is taken, and `replace` was not set."""


class FailedPreconditionError(Error):
    """The model's state forbids the call: too few rows, other options, an ambiguous revision."""


class ResourceExhaustedError(Error):
    """The call would pass a limit on size or load."""


class UnauthenticatedError(Error):
    """The server wants a token, and got none that it knows."""


class PermissionDeniedError(Error):
    """The token may only read."""


class AbortedError(Error):
    """Concurrent writes got in the way. Nothing changed, and the call can be made again."""


class UnavailableError(Error, ConnectionError):
    """The server or its store cannot be reached. A write may or may not have been counted."""


class DeadlineExceededError(Error, TimeoutError):
    """The call ran out of time. A write may or may not have been counted."""


class DataLossError(Error):
    """Stored data is damaged."""


class InternalError(Error):
    """A fault in the server, whose log has the details."""


def quote(value: object) -> str:
    """A repr that is cut short, because gRPC drops a status of more than about 8 KB.

    >>> quote("x" * 20_000)[-12:]
    'xxxxxxxxx...'
    """
    text = repr(value)
    return text if len(text) <= 64 else f"{text[:61]}..."


def quote_some(values: Sequence[object]) -> str:
    """The first few values, and how many more there are."""
    shown = ", ".join(quote(value) for value in values[:5])
    return shown if len(values) <= 5 else f"{shown} and {len(values) - 5:,} more"


public(Error)
for _error in Error.__subclasses__():
    public(_error)
