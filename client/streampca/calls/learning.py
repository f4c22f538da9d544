"""Fit, PartialFit and merge."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Unpack

from streampca.calls.arguments import OptionArguments, read_options, request_id_or_new
from streampca.calls.managing import get_model_info, read_model
from streampca.calls.projecting import transform
from streampca.calls.session import Session
from streampca.calls.steps import Call, Rpc
from streampca.calls.training import prepare, read_names
from streampca.columns import Names
from streampca.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError, quote
from streampca.limits import check_name
from streampca.model import Acknowledgement, Model
from streampca.options import Options
from streampca.tables import holds_batches
from streampca.v1 import pca_pb2 as pb
from streampca.wire.chunks import Upload, fits_one_message, write_chunks, write_whole
from streampca.wire.options import encode_options


def fit(
    session: Session,
    /,
    model_id: str,
    X: Any,
    *,
    sample_weight: Any = None,
    feature_names: Sequence[str] | None = None,
    replace: bool = False,
    request_id: str | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Call[Model]:
    """Make a model from an array, a list, a frame, or an iterator of rows or batches.

    `n_components` is a count, a share of the variance such as 0.95, or None for all. `whiten` and
    `standardize` are off by default. `feature_names` names columns that have no names of their own.
    An existing model is an AlreadyExistsError unless `replace` is set. A `request_id` of your own
    makes the call safe to repeat from another process, for 24 hours.
    """
    check_name("model ID", model_id)
    asked = encode_options(read_options(options))
    if holds_batches(X):
        yield from _check_before_consuming(session, model_id, bool(replace or request_id), timeout)
    data, names = yield from prepare(X, sample_weight, feature_names)
    fields: dict[str, Any] = {
        "model_id": model_id,
        "options": asked,
        "feature_names": names,
        "replace": bool(replace),
        "request_id": request_id_or_new(request_id),
    }

    def messages() -> Iterator[pb.FitStreamRequest]:
        yield pb.FitStreamRequest(header=fields)
        yield from (message for message, _ in write_chunks(pb.FitStreamRequest, data))
        yield pb.FitStreamRequest(commit={})

    if fits_one_message(data):
        request = pb.FitRequest(**fields)
        write_whole(request, data)
        reply = yield from session.call(lambda: Rpc("Fit", request), timeout)
    else:
        reply = yield from session.call(lambda: Rpc("FitStream", messages()), timeout)
    return (yield from read_model(session, reply.model, timeout))


def fit_transform(
    session: Session,
    /,
    model_id: str,
    X: Any,
    *,
    sample_weight: Any = None,
    feature_names: Sequence[str] | None = None,
    replace: bool = False,
    request_id: str | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Call[Any]:
    """`fit`, then `transform` of the same rows with the revision that the fit made."""
    if holds_batches(X):
        raise InvalidArgumentError(
            "fit_transform reads its rows twice, so it takes a table and not a series of batches",
            "INVALID_DATA",
        )
    model = yield from fit(
        session,
        model_id,
        X,
        sample_weight=sample_weight,
        feature_names=feature_names,
        replace=replace,
        request_id=request_id,
        timeout=timeout,
        **options,
    )
    return (yield from transform(session, model_id, X, revision=model.revision, timeout=timeout))


def partial_fit(
    session: Session,
    /,
    model_id: str,
    X: Any,
    *,
    sample_weight: Any = None,
    feature_names: Sequence[str] | None = None,
    request_id: str | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Call[Acknowledgement]:
    """Add one row or any number of them to a model, all or none, and return once they are on disk.

    The model is created on first use, with the options of `fit`. Later calls may leave the options
    out, and are refused if they contradict the model's. For many small batches, `stream` is faster.
    """
    destination = Destination(session, model_id, read_options(options), timeout)
    if holds_batches(X):
        yield from destination.look(read_names(feature_names), "")
    data, names = yield from prepare(X, sample_weight, feature_names)
    if request_id is not None:
        return (yield from destination.send(data, names, request_id=request_id_or_new(request_id)))
    with session.next_in_sequence() as producer:
        return (yield from destination.send(data, names, producer.id, producer.sequence))


def merge(
    session: Session,
    /,
    model_id: str,
    source_ids: Sequence[str],
    *,
    replace: bool = False,
    request_id: str | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Call[Model]:
    """Make the model that one `fit` on the rows of all the sources would give.

    Options that are left out are taken from the sources, which must then agree on them.
    """
    if isinstance(source_ids, str):
        raise InvalidArgumentError("source_ids is one string; give a list", "INVALID_SOURCES")
    sources = list(source_ids)
    for each in (model_id, *sources):
        check_name("model ID", each)
    request = pb.MergeModelsRequest(
        model_id=model_id,
        source_ids=sources,
        options=encode_options(read_options(options)),
        replace=bool(replace),
        request_id=request_id_or_new(request_id),
        as_bytes=True,
    )
    reply = yield from session.call(lambda: Rpc("MergeModels", request), timeout)
    return (yield from read_model(session, reply.model, timeout))


@dataclass(frozen=True, slots=True)
class Destination:
    """A model to add batches to."""

    session: Session
    model_id: str
    options: Options
    timeout: float | None
    retry_for: float | None = None

    def __post_init__(self) -> None:
        check_name("model ID", self.model_id)

    def look(self, names: Names, producer_id: str) -> Call[pb.PartialFitStreamResponse]:
        """Have the server check the options, and say where the model and the producer stand."""
        header = pb.PartialFitStreamRequest(header=self._fields(names, producer_id))
        replies: list[pb.PartialFitStreamResponse] = []
        yield from self.session.call(
            lambda: Rpc("PartialFitStream", iter([header]), replies.append), self.timeout
        )
        return replies[-1]

    def send(
        self,
        data: Upload,
        names: Names,
        producer_id: str = "",
        sequence: int = 0,
        request_id: str = "",
    ) -> Call[Acknowledgement]:
        fields = self._fields(names, producer_id)
        replies: list[pb.PartialFitStreamResponse] = []

        def messages() -> Iterator[pb.PartialFitStreamRequest]:
            yield pb.PartialFitStreamRequest(header=fields)
            for message, more in write_chunks(pb.PartialFitStreamRequest, data):
                message.more, message.sequence, message.request_id = more, sequence, request_id
                yield message

        def attempt() -> Rpc:
            if not fits_one_message(data):
                return Rpc("PartialFitStream", messages(), replies.append)
            request = pb.PartialFitRequest(**fields, sequence=sequence, request_id=request_id)
            write_whole(request, data)
            return Rpc("PartialFit", request)

        reply = (yield from self.session.call(attempt, self.timeout, self.retry_for)) or replies[-1]
        return Acknowledgement(self.model_id, reply.revision, reply.n_samples)

    def _fields(self, names: Names, producer_id: str) -> dict[str, Any]:
        return {
            "model_id": self.model_id,
            "options": encode_options(self.options),
            "feature_names": names,
            "producer_id": producer_id,
        }


def _check_before_consuming(
    session: Session, model_id: str, may_exist: bool, timeout: float | None
) -> Call[None]:
    """Fail now if the fit is bound to, because an iterator may be long and cannot be read again."""
    with suppress(NotFoundError):
        yield from get_model_info(session, model_id, timeout=timeout)
        if not may_exist:
            raise AlreadyExistsError(
                f"model {quote(model_id)} exists; set replace to fit it anew", "MODEL_EXISTS"
            )
