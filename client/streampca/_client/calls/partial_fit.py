"""A model to add batches to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from streampca._client.calls.row_buffer import Payload
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call, Rpc
from streampca._client.results.model import Acknowledgement
from streampca._core.columns import Names
from streampca._core.gaps import Gaps
from streampca._core.limits import check_name
from streampca._core.options import Options
from streampca._wire.chunks import fits_one_message, write_chunks, write_whole
from streampca._wire.options import decode_options, encode_options, read_gaps
from streampca.v1 import pca_pb2 as pb


@dataclass(frozen=True, slots=True)
class ModelWriter:
    session: Session
    model_id: str
    options: Options
    # None leaves it to the server, which gives each producer a series of its own.
    series: str | None
    timeout: float | None
    retry_for: float | None = None

    def __post_init__(self) -> None:
        check_name("model ID", self.model_id)
        if self.series not in (None, ""):
            check_name("series", self.series)

    def look(self, names: Names, producer_id: str = "") -> Call[pb.PartialFitStreamResponse]:
        """Have the server check the options, and say where the model and the producer stand."""
        header = pb.PartialFitStreamRequest(header=self._fields(names, producer_id))
        replies: list[pb.PartialFitStreamResponse] = []
        yield from self.session.call(
            lambda: Rpc("PartialFitStream", iter([header]), replies.append), self.timeout
        )
        return replies[-1]

    def options_in(self, opening: pb.PartialFitStreamResponse) -> Options:
        """The model's options, or those that it will be made with."""
        return decode_options(opening.info.options) if opening.HasField("info") else self.options

    def send(self, payload: Payload, producer_id: str = "", **claim: Any) -> Call[Acknowledgement]:
        """`claim` holds the request ID or the sequences."""
        fields, data = self._fields(payload.names, producer_id), payload.data
        replies: list[pb.PartialFitStreamResponse] = []

        def messages() -> Iterator[pb.PartialFitStreamRequest]:
            yield pb.PartialFitStreamRequest(header=fields)
            for message, more in write_chunks(pb.PartialFitStreamRequest, data, payload.half_life):
                message.MergeFrom(pb.PartialFitStreamRequest(more=more, **claim))
                yield message

        def attempt() -> Rpc:
            if not fits_one_message(data):
                return Rpc("PartialFitStream", messages(), replies.append)
            request = pb.PartialFitRequest(**fields, **claim)
            write_whole(request, data, payload.half_life)
            return Rpc("PartialFit", request)

        reply = (yield from self.session.call(attempt, self.timeout, self.retry_for)) or replies[-1]
        gaps = read_gaps(reply.gaps).plus(Gaps(payload.n_skipped))
        return Acknowledgement(self.model_id, reply.revision, reply.n_samples, gaps)

    def _fields(self, names: Names, producer_id: str) -> dict[str, Any]:
        return {
            "model_id": self.model_id,
            "options": encode_options(self.options),
            "feature_names": names,
            "producer_id": producer_id,
            "series": self.series,
        }
