"""Exit codes, and the message and code for each error."""

from enum import IntEnum

from streampca._core import errors


class Exit(IntEnum):
    OK = 0
    BAD_INPUT = 1
    USAGE = 2
    NOT_FOUND = 3
    CONFLICT = 4
    UNAVAILABLE = 5
    SERVER_FAULT = 6
    MISSING_EXTRA = 7
    ALARM = 8
    DENIED = 9
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class InputError(Exception):
    """A file cannot be used as it is. The message says where, and how to fix it."""


class UsageError(InputError):
    """The options contradict each other."""


_CAUSES: dict[Exit, tuple[type[Exception], ...]] = {
    Exit.USAGE: (UsageError,),
    Exit.NOT_FOUND: (errors.NotFoundError,),
    Exit.CONFLICT: (errors.AlreadyExistsError, errors.FailedPreconditionError),
    Exit.UNAVAILABLE: (errors.UnavailableError, errors.DeadlineExceededError, errors.AbortedError),
    Exit.SERVER_FAULT: (errors.DataLossError, errors.InternalError),
    Exit.MISSING_EXTRA: (ModuleNotFoundError,),
    Exit.DENIED: (errors.UnauthenticatedError, errors.PermissionDeniedError),
}


def explain(error: Exception) -> tuple[Exit, str]:
    code = next((code for code in _CAUSES if isinstance(error, _CAUSES[code])), Exit.BAD_INPUT)
    if isinstance(error, errors.AlreadyExistsError):
        return code, f"{str(error).rpartition(';')[0] or error}; give --replace, or another ID"
    if isinstance(error, OSError) and error.filename:
        return code, f"{error.filename}: {error.strerror}"
    return code, str(error)
