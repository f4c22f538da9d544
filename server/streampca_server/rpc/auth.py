"""Bearer tokens: who may call, and who may write."""

import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import grpc
from google.protobuf.message import Message

from streampca._core.errors import InvalidArgumentError, PermissionDeniedError, UnauthenticatedError
from streampca._wire.status import encode_error
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics

Metadata = Iterable[tuple[str, str | bytes]] | None
_SHORTEST_TOKEN = 16
_TOKEN = f"[!-~]{{{_SHORTEST_TOKEN},}}"
_HEALTH = "/grpc.health.v1.Health/"
# Any other RPC writes, so a new one is closed to readers until it is listed.
_READS = {
    *("Transform", "TransformStream", "InverseTransform", "InverseTransformStream"),
    *("GetModel", "GetModelInfo", "GetComponents", "GetCovariance", "GetDrift", "ListModels"),
    *("ExportModel", "Decompose"),
    # Their messages say whether they write.
    *("Score", "ScoreStream", "CallStream"),
}


class Tokens(grpc.aio.ServerInterceptor):
    """As an interceptor it turns strangers away from every service, before their data is read."""

    def __init__(self, entries: str) -> None:
        """`entries` are SCOPE:TOKEN, comma-separated or white space. A # begins a comment."""
        words = re.sub(r"(?<!\S)#.*", "", entries).replace(",", " ").split()
        self._scopes: list[tuple[bytes, str]] = []
        for number, entry in enumerate(words, 1):
            scope, _, token = entry.partition(":")
            if scope not in ("read", "write") or not re.fullmatch(_TOKEN, token):
                raise InvalidArgumentError(
                    f"token entry {number} must be read:TOKEN or write:TOKEN, with a token of at "
                    f"least {_SHORTEST_TOKEN} ASCII characters"
                )
            self._scopes.append((_digest(token), scope))
        if not self._scopes:
            raise InvalidArgumentError("the list of tokens is empty, so nobody could call")

    def scopes_of(self, metadata: Metadata) -> set[str]:
        header = next((value for name, value in metadata or () if name == "authorization"), "")
        scheme, _, token = str(header).partition(" ")
        # Digests have one length, and all are compared, so the time taken tells nothing.
        given = _digest(token if scheme.lower() == "bearer" else "")
        return {scope for digest, scope in self._scopes if hmac.compare_digest(digest, given)}

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        is_open = handler_call_details.method.startswith(_HEALTH)
        if is_open or self.scopes_of(handler_call_details.invocation_metadata):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_turn_away)


def writes(rpc: str, message: Any) -> bool:
    """Whether the call changes a model, as far as its name and this message, if any, tell."""
    rpc, message = _unwrapped(rpc, message)
    if message is not None and rpc in ("Score", "ScoreStream"):
        return bool((message if rpc == "Score" else message.header).HasField("learning"))
    return rpc not in _READS


def check_reads_only(rpc: str, message: Message | None) -> None:
    """For a caller whose token may only read."""
    if writes(rpc, message):
        name, _ = _unwrapped(rpc, message)
        if name != rpc:
            metrics.CALLS.labels(name, "PERMISSION_DENIED").inc()
        what = f"{name} that learns" if name in _READS else name
        raise PermissionDeniedError(f"{what} needs a token with write scope", "READ_ONLY_TOKEN")


def _unwrapped(rpc: str, message: Any) -> tuple[str, Any]:
    """The call that a message of CallStream carries. Any other stands for itself."""
    if isinstance(message, pb.CallStreamRequest) and (field := message.WhichOneof("call")):
        inner = getattr(message, field)
        return type(inner).__name__.removesuffix("Request"), inner
    return rpc, message


async def _turn_away(_: Any, context: Any) -> None:
    metrics.CALLS.labels("", "UNAUTHENTICATED").inc()
    status = encode_error(
        UnauthenticatedError(
            "the call has no token that this server knows; send `authorization: Bearer TOKEN`",
            "INVALID_TOKEN",
        )
    )
    await context.abort(status.code, status.details, status.trailing_metadata)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
