"""Who sends a write, and which of theirs it is, from the fields that several requests share."""

from collections.abc import Sequence

from streampca.errors import InvalidArgumentError
from streampca.limits import check_name
from streampca.v1 import pca_pb2 as pb
from streampca.wire.options import decode_options
from streampca_server.registry.claims import Claim
from streampca_server.registry.intake import Sender


def read_sender(
    model_id: str,
    names: Sequence[str],
    message: pb.PartialFitRequest | pb.PartialFitStreamRequest.Header | pb.Learning,
) -> Sender:
    check_name("model ID", model_id)
    if producer_id := message.producer_id:
        check_name("producer ID", producer_id)
    if message.series:
        check_name("series", message.series)
    series = message.series if message.HasField("series") else producer_id
    return Sender(model_id, decode_options(message.options), tuple(names), producer_id, series)


def read_claim(
    sender: Sender,
    message: pb.PartialFitRequest
    | pb.PartialFitStreamRequest
    | pb.ScoreRequest
    | pb.ScoreStreamRequest,
) -> Claim | None:
    # A stream echoes sequences, so it may number its batches without naming a producer.
    is_numbered = message.sequence and not isinstance(message, pb.PartialFitStreamRequest)
    if not (sender.producer_id or is_numbered):
        return Claim.of_request("partial_fit", message.request_id)
    if message.request_id:
        raise InvalidArgumentError(
            "give a request ID, or a producer ID with a sequence, but not both", "INVALID_CLAIM"
        )
    return Claim.of_producer(sender.producer_id, message.sequence, message.first_sequence)
