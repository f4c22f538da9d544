"""Errors to gRPC statuses and back."""

from typing import Any

import grpc
from grpc import StatusCode

from streampca._core import errors
from streampca._wire.addresses import proxy_variable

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
# What a failure to reach a server means, by the first of these that gRPC's text holds.
_ADVICE = {
    "certificate has expired": "the server's certificate has expired",
    "CERTIFICATE_VERIFY_FAILED": "the server's certificate is not from the authority in ca_file",
    "Hostname Verification": "the server's certificate does not name this host",
    "is not in peer certificate": "the server's certificate does not name this host",
    "WRONG_VERSION_NUMBER": "this client uses TLS, and the server does not",
    "status: 502": "a proxy answers there, but cannot reach its server",
    "status: 504": "a proxy answers there, but gave up waiting for its server",
    "RST_STREAM": "the call was reset, as by a proxy that has lost its server",
}
_HUNG_UP = "Socket closed", "Connection reset", "Broken pipe", "_ALERT_"


def code_of(error: errors.Error) -> StatusCode:
    return _CODES[type(error)]


def encode_error(error: errors.Error) -> grpc.Status:
    # Imported here so that `import streampca` needs only gRPC, protobuf and NumPy.
    from google.rpc import error_details_pb2, status_pb2
    from grpc_status import rpc_status

    text = str(error).encode()[:_MAX_TEXT_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code_of(error).value[0], message=text)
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
    if "status: 413" in text:
        return proxy_limit(address, text)
    if code in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED) or was_reset(failure):
        message = f"cannot reach streampca at {address}: {_explain(text)}"
        if variable := proxy_variable(address):
            message += f"; {variable} is set, so calls use that proxy unless no_proxy has the host"
        return errors.UnavailableError(message, "UNREACHABLE")
    return kind(f"the call to streampca at {address} failed: {text}", code.name)


def was_reset(failure: Any) -> bool:
    """Whether a call was cut off without a status, as a proxy does once the reply has begun."""
    return (
        failure.code() in (StatusCode.INTERNAL, StatusCode.UNKNOWN)
        and not failure.trailing_metadata()
        and any(sign in failure.details() for sign in ("RST_STREAM", "Stream removed"))
    )


def proxy_limit(address: str, evidence: str) -> errors.Error:
    return errors.ResourceExhaustedError(
        f"a proxy at {address} limits the size of requests, and this one is too large; in nginx, "
        f"set client_max_body_size 0 ({evidence})",
        "PROXY_LIMIT",
    )


def _explain(text: str) -> str:
    """gRPC's text, after its likely cause if that lies with TLS or a proxy.

    >>> _explain("Tls handshake failed: WRONG_VERSION_NUMBER")
    'this client uses TLS, and the server does not (Tls handshake failed: WRONG_VERSION_NUMBER)'
    """
    advice = next((advice for sign, advice in _ADVICE.items() if sign in text), None)
    if advice is None and "failed to connect" in text and any(sign in text for sign in _HUNG_UP):
        advice = "the server hung up; it may want TLS, or a valid client certificate"
    return f"{advice} ({text})" if advice else text
