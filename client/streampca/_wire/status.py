"""Errors to gRPC statuses and back."""

from typing import Any

import grpc
from grpc import StatusCode

from streampca._core import errors
from streampca._wire.handshakes import explain

_DOMAIN = "streampca"
_CODES: dict[type[errors.Error], StatusCode] = {
    errors.InvalidArgumentError: StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: StatusCode.NOT_FOUND,
    errors.AlreadyExistsError: StatusCode.ALREADY_EXISTS,
    errors.FailedPreconditionError: StatusCode.FAILED_PRECONDITION,
    errors.ResourceExhaustedError: StatusCode.RESOURCE_EXHAUSTED,
    errors.UnauthenticatedError: StatusCode.UNAUTHENTICATED,
    errors.PermissionDeniedError: StatusCode.PERMISSION_DENIED,
    errors.AbortedError: StatusCode.ABORTED,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.DeadlineExceededError: StatusCode.DEADLINE_EXCEEDED,
    errors.DataLossError: StatusCode.DATA_LOSS,
    errors.InternalError: StatusCode.INTERNAL,
}
_CLASSES = {code: kind for kind, code in _CODES.items()}
# The text travels twice, once percent-encoded, and gRPC drops trailers of more than 8 KB.
_MAX_TEXT_BYTES = 1500


def encode_error(error: errors.Error) -> grpc.Status:
    # Imported here so that `import streampca` needs only gRPC, protobuf and NumPy.
    from google.rpc import error_details_pb2, status_pb2
    from grpc_status import rpc_status

    text = str(error).encode()[:_MAX_TEXT_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=_CODES[type(error)].value[0], message=text)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN))
    encoded: grpc.Status = rpc_status.to_status(status)
    return encoded


def decode_error(failure: Any, address: str) -> errors.Error:
    """The typed error for a failed call, blocking or asyncio."""
    from google.rpc import error_details_pb2, status_pb2

    code, text = failure.code(), failure.details()
    kind = _CLASSES.get(code, errors.Error)
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                info = error_details_pb2.ErrorInfo()
                if detail.Unpack(info) and info.domain == _DOMAIN:
                    return kind(text, info.reason)
    # Without our details it came from gRPC itself, and the address is what the caller must check.
    if code in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED):
        return errors.UnavailableError(
            f"cannot reach streampca at {address}: {explain(text)}", "UNREACHABLE"
        )
    return kind(f"the call to streampca at {address} failed: {text}", code.name)
