"""Bearer tokens: who may call, and who may write."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import grpc
from google.protobuf.message import Message

from streampca.errors import InvalidArgumentError, PermissionDeniedError, UnauthenticatedError
from streampca.v1 import pca_pb2 as pb
from streampca.wire.status import encode_error
from streampca_server import metrics

Metadata = Iterable[tuple[str, str | bytes]] | None
_SHORTEST_TOKEN = 16
_HEALTH = "/grpc.health.v1.Health/"
# Any other RPC writes, so a new one is closed to readers until it is listed.
_READS = (
    "Get",
    "List",
    "Export",
    "Transform",
    "InverseTransform",
    "Score",
    "Decompose",
    "CallStream",
)


class Tokens(grpc.aio.ServerInterceptor):
    """As an interceptor it turns strangers away from every service, before their data is read."""

    def __init__(self, entries: str) -> None:
        """`entries` are SCOPE:TOKEN, apart by commas or white space. A line may be a # comment."""
        lines = (line for line in entries.splitlines() if not line.lstrip().startswith("#"))
        self._scopes: list[tuple[bytes, str]] = []
        for number, entry in enumerate(" ".join(lines).replace(",", " ").split(), 1):
            scope, _, token = entry.partition(":")
            if (
                scope not in ("read", "write")
                or len(token) < _SHORTEST_TOKEN
                or not token.isascii()
            ):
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


def check_reads_only(rpc: str, message: Message | None) -> None:
    """For a caller whose token may only read."""
    if isinstance(message, pb.CallStreamRequest) and (field := message.WhichOneof("call")):
        inner = getattr(message, field)
        check_reads_only(type(inner).__name__.removesuffix("Request"), inner)
    if isinstance(message, pb.ScoreStreamRequest):
        message = message.header
    is_score = isinstance(message, pb.ScoreRequest | pb.ScoreStreamRequest.Header)
    learns = message is not None and is_score and message.HasField("learning")
    if learns or not rpc.startswith(_READS):
        what = f"{rpc} that learns" if learns else rpc
        raise PermissionDeniedError(f"{what} needs a token with write scope", "READ_ONLY_TOKEN")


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
