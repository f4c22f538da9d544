"""The fields that several requests share: a choice of revision, a header, an idempotency key."""

from collections.abc import Sequence
from typing import Any

from streampca._core.errors import InvalidArgumentError
from streampca._core.limits import check_name
from streampca._wire.options import decode_options
from streampca.v1 import pca_pb2 as pb
from streampca_server.registry.idempotency import PARTIAL_FIT, IdempotencyKey
from streampca_server.registry.reader import RevisionRef
from streampca_server.registry.updates import WriteHeader

_KeyedMessage = (
    pb.PartialFitRequest | pb.PartialFitStreamRequest | pb.ScoreRequest | pb.ScoreStreamRequest
)


def read_revision(request: Any) -> RevisionRef:
    staleness = getattr(request, "max_staleness_seconds", 0.0)
    return RevisionRef(request.model_id, request.revision, request.tag, staleness)


def read_header(
    model_id: str,
    names: Sequence[str],
    message: pb.PartialFitRequest | pb.PartialFitStreamRequest.Header | pb.Learning,
) -> WriteHeader:
    check_name("model ID", model_id)
    if producer_id := message.producer_id:
        check_name("producer ID", producer_id)
    if message.series:
        check_name("series", message.series)
    series = message.series if message.HasField("series") else producer_id
    return WriteHeader(model_id, decode_options(message.options), tuple(names), producer_id, series)


def read_key(header: WriteHeader, message: _KeyedMessage) -> IdempotencyKey | None:
    # A stream echoes sequences, so it may number its batches without naming a producer.
    is_numbered = message.sequence and not isinstance(message, pb.PartialFitStreamRequest)
    if not (header.producer_id or is_numbered):
        return IdempotencyKey.of_request(PARTIAL_FIT, message.request_id)
    if message.request_id:
        raise InvalidArgumentError(
            "give a request ID, or a producer ID with a sequence, but not both", "INVALID_CLAIM"
        )
    return IdempotencyKey.of_producer(header.producer_id, message.sequence, message.first_sequence)
