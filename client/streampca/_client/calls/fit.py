"""Fit, PartialFit and merge."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Unpack

from streampca._client.calls.arguments import (
    OptionArguments,
    read_names,
    read_options,
    read_weights,
    request_id_or_new,
    sequences,
)
from streampca._client.calls.models import get_model_info, read_model
from streampca._client.calls.partial_fit import ModelWriter
from streampca._client.calls.payload import DeferredPayload, prepare
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call, Rpc
from streampca._client.calls.transform import transform
from streampca._client.results.model import Acknowledgement, Model
from streampca._client.tables import holds_batches
from streampca._core.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError, quote
from streampca._core.gaps import Gaps
from streampca._core.limits import check_name
from streampca._core.options import Options
from streampca._wire.chunks import fits_one_message, write_chunks, write_whole
from streampca._wire.options import encode_options, read_gaps
from streampca.v1 import pca_pb2 as pb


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
    `standardize` are off by default. `half_life` forgets old rows, `lags` appends earlier rows to
    each, and `missing` says whether NaN is to "refuse" the call, "skip" the row, or "impute" it.

    `feature_names` names columns that have no names of their own. A 1-D array is one row.
    An existing model is an AlreadyExistsError unless `replace` is set. A `request_id` of your own
    makes the call safe to repeat from another process, for 24 hours.
    """
    check_name("model ID", model_id)
    asked = read_options(options)

    def find_options() -> Call[Options]:
        if holds_batches(X) or isinstance(X, DeferredPayload):
            yield from _check_before_consuming(
                session, model_id, bool(replace or request_id), timeout
            )
        return asked

    payload = yield from prepare(
        X, read_weights(sample_weight), read_names(feature_names), find_options
    )
    data = payload.data
    fields: dict[str, Any] = {
        "model_id": model_id,
        "options": encode_options(asked),
        "feature_names": payload.names,
        "replace": bool(replace),
        "request_id": request_id_or_new(request_id),
    }

    def messages() -> Iterator[pb.FitStreamRequest]:
        yield pb.FitStreamRequest(header=fields)
        yield from (
            message for message, _ in write_chunks(pb.FitStreamRequest, data, payload.half_life)
        )
        yield pb.FitStreamRequest(commit={})

    if fits_one_message(data):
        request = pb.FitRequest(**fields)
        write_whole(request, data, payload.half_life)
        reply = yield from session.call(lambda: Rpc("Fit", request), timeout)
    else:
        reply = yield from session.call(lambda: Rpc("FitStream", messages()), timeout)
    gaps = read_gaps(reply.gaps).plus(Gaps(payload.n_skipped))
    return (yield from read_model(session, reply.model, timeout, gaps))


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
        return writer.options_in((yield from writer.look(names)))

    claim: dict[str, Any] = (
        {} if request_id is None else {"request_id": request_id_or_new(request_id)}
    )
    if producer_id is not None or sequence is not None:
        check_name("producer ID", producer_id)
        claim |= {"producer_id": producer_id} | sequences(sequence)
    payload = yield from prepare(X, read_weights(sample_weight), names, find_options)
    if claim:
        return (yield from writer.send(payload, **claim))
    with session.next_in_sequence() as producer:
        return (yield from writer.send(payload, producer.id, sequence=producer.sequence))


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
    if isinstance(source_ids, str) or not isinstance(source_ids, Iterable):
        raise InvalidArgumentError(
            f"source_ids is {quote(source_ids)}; give a list", "INVALID_SOURCES"
        )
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


def get_last_sequence(
    session: Session, /, model_id: str, producer_id: str, *, timeout: float | None = None
) -> Call[int]:
    """The last sequence that a producer has committed to a model, or 0 if there is none."""
    check_name("producer ID", producer_id)
    writer = ModelWriter(session, model_id, Options(), None, timeout)
    return (yield from writer.look((), producer_id)).sequence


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
