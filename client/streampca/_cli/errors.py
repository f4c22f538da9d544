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


_CODES: dict[type[Exception], Exit] = {
    UsageError: Exit.USAGE,
    errors.NotFoundError: Exit.NOT_FOUND,
    errors.AlreadyExistsError: Exit.CONFLICT,
    errors.FailedPreconditionError: Exit.CONFLICT,
    errors.UnavailableError: Exit.UNAVAILABLE,
    errors.DeadlineExceededError: Exit.UNAVAILABLE,
    errors.AbortedError: Exit.UNAVAILABLE,
    errors.UnauthenticatedError: Exit.DENIED,
    errors.PermissionDeniedError: Exit.DENIED,
    errors.DataLossError: Exit.SERVER_FAULT,
    errors.InternalError: Exit.SERVER_FAULT,
    ModuleNotFoundError: Exit.MISSING_EXTRA,
}


def explain(error: Exception) -> tuple[Exit, str]:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), Exit.BAD_INPUT)
    if isinstance(error, errors.AlreadyExistsError):
        return code, f"{str(error).rpartition(';')[0] or error}; give --replace, or another ID"
    if isinstance(error, OSError) and error.filename:
        return code, f"{error.filename}: {error.strerror}"
    return code, str(error)
