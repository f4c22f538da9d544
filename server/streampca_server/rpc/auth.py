"""Bearer tokens: who may call, and who may write."""

import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import grpc

from streampca._core.errors import InvalidArgumentError, PermissionDeniedError, UnauthenticatedError
from streampca._wire.status import encode_error
from streampca_server import metrics

Metadata = Iterable[tuple[str, str | bytes]] | None
_SHORTEST_TOKEN = 16
_TOKEN = f"[!-~]{{{_SHORTEST_TOKEN},}}"
_HEALTH = "/grpc.health.v1.Health/"
# Any other RPC writes, so a new one is closed to readers until it is listed.
_READS = {
    *("Transform", "TransformStream", "InverseTransform", "InverseTransformStream"),
    *("GetModel", "GetModelInfo", "GetComponents", "GetCovariance", "GetDrift", "ListModels"),
    *("Decompose", "CallStream"),
}
# These need write scope only if their first request says so.
_WRITES_IF: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "Score": ("learns", lambda request: request.HasField("learning")),
    "ScoreStream": ("learns", lambda request: request.header.HasField("learning")),
    "ExportModel": ("includes rows", lambda request: request.include_rows),
    "CheckAccess": ("asks to write", lambda request: request.write),
}


class Tokens(grpc.aio.ServerInterceptor):
    """As an interceptor it refuses unknown tokens for every service, before any data is read."""

    def __init__(self, entries: str) -> None:
        """`entries` are SCOPE:TOKEN, separated by commas or white space. A # begins a comment."""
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
        return grpc.stream_stream_rpc_method_handler(_refuse)


class Caller:
    """What the sender of one gRPC call may do, and whether its present request writes."""

    def __init__(self, tokens: Tokens | None, context: Any) -> None:
        self.may_write = not tokens or "write" in tokens.scopes_of(context.invocation_metadata())
        self.is_writing = False

    def authorize(self, rpc: str, first_request: Any = None) -> None:
        """Call it before any request is read, and again with the first."""
        if rpc in _WRITES_IF:
            self.is_writing = first_request is not None and _WRITES_IF[rpc][1](first_request)
        else:
            self.is_writing = rpc not in _READS
        if self.is_writing and not self.may_write:
            what = f"{rpc} that {_WRITES_IF[rpc][0]}" if rpc in _WRITES_IF else rpc
            raise PermissionDeniedError(f"{what} needs a token with write scope", "READ_ONLY_TOKEN")


async def _refuse(_: Any, context: Any) -> None:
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
