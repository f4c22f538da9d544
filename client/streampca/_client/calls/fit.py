"""Fit and merge: the calls that make a whole model at once."""

# Otherwise the annotations of nested functions are evaluated at every call.
from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Unpack

from streampca._client.calls.arguments import (
    read_names,
    read_options,
    read_weights,
    request_id_or_new,
)
from streampca._client.calls.models import get_model_info, read_model
from streampca._client.calls.payload import DeferredPayload, prepare
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call, Rpc
from streampca._client.calls.transform import transform
from streampca._client.results.model import Model
from streampca._client.tables import holds_batches
from streampca._core.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError, quote
from streampca._core.limits import check_name
from streampca._core.options import SPECS, OptionArguments, Options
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
            message for message, _ in write_chunks(pb.FitStreamRequest, data, payload.options)
        )
        yield pb.FitStreamRequest(commit={})

    if fits_one_message(data):
        request = pb.FitRequest(**fields)
        write_whole(request, data, payload.options)
        reply = yield from session.unary("Fit", request, timeout)
    else:
        reply = yield from session.call(lambda: Rpc("FitStream", messages()), timeout)
    gaps = read_gaps(reply.gaps).plus(payload.gaps)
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
    `n_components=None` keeps all the components, and `half_life=None` forgets nothing.
    """
    if isinstance(source_ids, str) or not isinstance(source_ids, Iterable):
        raise InvalidArgumentError(
            f"source_ids is {quote(source_ids)}; give a list", "INVALID_SOURCES"
        )
    sources = list(source_ids)
    for each in (model_id, *sources):
        check_name("model ID", each)
    unlimited = {
        name: SPECS[name].default
        for name, value in options.items()
        if value is None and name in ("n_components", "half_life")
    }
    request = pb.MergeModelsRequest(
        model_id=model_id,
        source_ids=sources,
        options=encode_options(read_options(options).over(Options(**unlimited))),
        replace=bool(replace),
        request_id=request_id_or_new(request_id),
        as_bytes=True,
    )
    reply = yield from session.unary("MergeModels", request, timeout)
    return (yield from read_model(session, reply.model, timeout))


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
