"""PartialFit."""

# Otherwise the annotations of nested functions are evaluated at every call.
from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from streampca._client.calls.arguments import (
    read_names,
    read_options,
    read_weights,
    request_id_or_new,
    sequences,
)
from streampca._client.calls.payload import prepare
from streampca._client.calls.row_buffer import Payload
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call
from streampca._client.results.model import Acknowledgement
from streampca._client.tables import holds_batches
from streampca._core.columns import Names
from streampca._core.errors import FailedPreconditionError
from streampca._core.limits import check_name
from streampca._core.options import OptionArguments, Options
from streampca._wire.chunks import fits_one_message, write_chunks, write_whole
from streampca._wire.options import decode_options, encode_options, read_gaps
from streampca.v1 import pca_pb2 as pb


def partial_fit(
    session: Session,
    /,
    model_id: str,
    X: Any,
    *,
    sample_weight: Any = None,
    feature_names: Sequence[str] | None = None,
    request_id: str | None = None,
    producer_id: str | None = None,
    sequence: int | tuple[int, int] | None = None,
    series: str | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Call[Acknowledgement]:
    """Add one row or any number of them to a model, all or none, and return once they are on disk.

    The model is created on first use, with the options of `fit`. Later calls may leave the options
    out, and are refused if they contradict the model's. For many small batches, `stream` is faster.

    To count a batch once even if your own process restarts, give it a `request_id`, or a
    `producer_id` and a rising `sequence`: one number, or those of its first and last rows. With
    lags, the batch follows the last one of its `series`: by default the producer's, or the model's.
    """
    # Left to the server, each of the producers that stand in for the caller would have its own.
    series = "" if series is None and producer_id is None else series
    writer = ModelWriter(session, model_id, read_options(options), series, timeout)
    names = read_names(feature_names)

    def find_options() -> Call[Options]:
        return writer.options_in((yield from writer.open(names)))

    key: dict[str, Any] = (
        {} if request_id is None else {"request_id": request_id_or_new(request_id)}
    )
    if producer_id is not None or sequence is not None:
        check_name("producer ID", producer_id)
        key |= {"producer_id": producer_id} | sequences(sequence)
    weights, refused = read_weights(sample_weight), None
    while True:
        payload = yield from prepare(X, weights, names, find_options)
        try:
            if key:
                return (yield from writer.send(payload, **key))
            with session.next_in_sequence() as producer:
                return (yield from writer.send_next(payload, producer.id, producer.sequence))
        except FailedPreconditionError as error:
            # The model may have got other options since the rows were summed. Sum them again.
            if error.reason != "OPTIONS_CONFLICT" or holds_batches(X) or payload.options == refused:
                raise
            refused = payload.options


def get_last_sequence(
    session: Session, /, model_id: str, producer_id: str, *, timeout: float | None = None
) -> Call[int]:
    """The last sequence that a producer has committed to a model, or 0 if there is none."""
    check_name("producer ID", producer_id)
    writer = ModelWriter(session, model_id, Options(), None, timeout)
    return (yield from writer.open((), producer_id)).sequence


@dataclass(frozen=True, slots=True)
class ModelWriter:
    """Sends batches to one model, for `partial_fit` and for streams."""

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

    def open(
        self,
        names: Names,
        producer_id: str = "",
        retry_for: float | None = None,
        create_columns: int = 0,
    ) -> Call[pb.PartialFitStreamResponse]:
        """Have the server check the options, and say where the model and the producer stand."""
        header = pb.PartialFitStreamRequest(header=self._fields(names, producer_id))
        header.header.create_columns = create_columns
        replies: list[pb.PartialFitStreamResponse] = yield from self.session.collect(
            "PartialFitStream", lambda: iter([header]), self.timeout, retry_for
        )
        return replies[-1]

    def options_in(self, opening: pb.PartialFitStreamResponse) -> Options:
        """The model's options, or those that it will be made with."""
        return decode_options(opening.info.options) if opening.HasField("info") else self.options

    def send(self, payload: Payload, producer_id: str = "", **key: Any) -> Call[Acknowledgement]:
        """`key` holds the request ID or the sequences."""
        fields, data = self._fields(payload.names, producer_id), payload.data

        def messages() -> Iterator[pb.PartialFitStreamRequest]:
            yield pb.PartialFitStreamRequest(header=fields)
            for message, more in write_chunks(pb.PartialFitStreamRequest, data, payload.options):
                message.MergeFrom(pb.PartialFitStreamRequest(more=more, **key))
                yield message

        patience = self.timeout, self.retry_for
        if fits_one_message(data):
            write_whole(request := pb.PartialFitRequest(**fields, **key), data, payload.options)
            reply = yield from self.session.unary("PartialFit", request, *patience)
        else:
            *_, reply = yield from self.session.collect("PartialFitStream", messages, *patience)
        gaps = read_gaps(reply.gaps).plus(payload.gaps)
        return Acknowledgement(
            self.model_id, reply.revision, reply.n_samples, gaps, reply.duplicate
        )

    def send_next(self, payload: Payload, producer_id: str, sequence: int) -> Call[Acknowledgement]:
        """For a producer of the SDK's own, whose batches only its own retries can repeat."""
        done = yield from self.send(payload, producer_id, sequence=sequence)
        return replace(done, duplicate=False) if done.duplicate else done

    def _fields(self, names: Names, producer_id: str) -> dict[str, Any]:
        return {
            "model_id": self.model_id,
            "options": encode_options(self.options),
            "feature_names": names,
            "producer_id": producer_id,
            "series": self.series,
        }
