"""Transform and its inverse."""

# Otherwise the annotations of nested functions are evaluated at every call.
from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import numpy as np

from streampca._client.calls.arguments import read, revision_fields
from streampca._client.calls.matrix_replies import receive_matrix
from streampca._client.calls.models import read_model
from streampca._client.calls.session import Session
from streampca._client.calls.splitting import in_parts
from streampca._client.calls.steps import Call, Compute
from streampca._client.results.model import Model
from streampca._client.results.scores import (
    Origin,
    Revision,
    as_scores,
    labels_for,
    origin_of,
    score_names,
)
from streampca._core.arrays import Floats
from streampca._core.columns import Columns
from streampca._core.errors import InvalidArgumentError, NotFoundError, quote
from streampca._core.gaps import Gaps, count_gaps
from streampca._core.inverse import invert
from streampca._core.limits import (
    MAX_FEATURES,
    MAX_LAGS,
    MAX_MESSAGE_BYTES,
    MAX_MONITORED_FEATURES,
    check_width,
)
from streampca._core.model import projection_of
from streampca._core.state import Batch
from streampca._wire.matrix import (
    CHUNK_BYTES,
    data_type_of,
    matrix_messages,
    read_matrix,
    write_matrix,
)
from streampca._wire.options import read_gaps
from streampca.v1 import pca_pb2 as pb

# So few scores invert to one message, however wide the model turns out to be.
_FEW_SCORES = MAX_MESSAGE_BYTES // (8 * MAX_FEATURES)


def transform(
    session: Session,
    /,
    model_id: str,
    X: Any,
    *,
    revision: int | None = None,
    tag: str | None = None,
    max_staleness: float = 0.0,
    keep_revision: bool = False,
    timeout: float | None = None,
) -> Call[Any]:
    """Project rows, or one row, on the components of one revision: by default the latest.

    Returns `Scores` of shape (n, k), or for a frame a frame with its index and the columns pc1,
    pc2 and so on. Either holds its revision for `inverse_transform`. For scores that will be
    saved as plain numbers, `keep_revision` has the server keep it until it is deleted.
    """
    fields = revision_fields(model_id, revision, tag, max_staleness)
    choice = model_id, fields.get("revision"), tag
    digest, known = session.models.get(choice)
    fields.update(known_model_digest=digest, keep_revision=bool(keep_revision))
    table = yield from read(X)
    rows = table.rows
    check_width(rows.shape[1])
    if table.names:
        fields["feature_names"] = table.names
    # In case the model has lags, a part begins with as many earlier rows as it could need.
    overlap = min(MAX_LAGS, max(MAX_MONITORED_FEATURES // rows.shape[1] - 1, 0))

    def send(part: Floats, n_earlier: int, seconds: float) -> Call[tuple[Floats, Gaps]]:
        nonlocal known
        if part.nbytes <= CHUNK_BYTES:
            request = pb.TransformRequest(**fields)
            write_matrix(request.rows, part, data_type_of(part))
            reply = yield from session.unary("Transform", request, seconds)
            scores, gaps = read_matrix(reply.scores).copy(), read_gaps(reply.gaps)
        else:
            messages = partial(matrix_messages, pb.TransformStreamRequest, fields, "rows", part)
            scores, reply, gaps = yield from receive_matrix(
                session, "TransformStream", messages, "scores", len(part), seconds
            )
        if reply.HasField("model"):
            # Very large components take another call, by which time they may have expired.
            with suppress(NotFoundError):
                known = Revision((yield from read_model(session, reply.model, seconds)))
                session.models.put(choice, reply.model_digest, known)
            fields["known_model_digest"] = reply.model_digest
        fields.update(revision=reply.revision, tag=None)
        if n_earlier and any(gaps):
            gaps = count_gaps(part[n_earlier:], "skip" if gaps.skipped_rows else "impute")
        return scores[n_earlier:], gaps

    scores, gaps = zip(*(yield from in_parts(session, rows, timeout, send, overlap)), strict=True)
    origin = Origin(
        model_id, known if known and known == fields["revision"] else fields["revision"]
    )
    return as_scores(_joined(scores), table, origin, reduce(Gaps.plus, gaps))


def inverse_transform(
    session: Session,
    /,
    model_id: str,
    scores: Any,
    *,
    revision: int | None = None,
    tag: str | None = None,
    timeout: float | None = None,
) -> Call[Any]:
    """Map scores back to the original columns, with the revision that made them.

    Scores that no longer know their revision need `revision` or `tag`, unless the model has only
    ever served one. A frame comes back as a frame.
    """
    origin = origin_of(scores)
    if origin and tag is None and revision is None:
        if origin.model_id != model_id:
            raise InvalidArgumentError(
                f"these scores came from model {quote(origin.model_id)}, not {quote(model_id)}; "
                "give a revision or a tag to invert them all the same",
                "FOREIGN_SCORES",
            )
        revision = origin.revision
    elif origin and origin == (model_id, revision) and not isinstance(revision, Revision):
        revision = origin.revision
    fields = revision_fields(model_id, revision, tag)
    table = yield from read(scores)
    values, count = table.rows, table.rows.shape[1]
    check_width(count)
    if table.names and all(re.fullmatch(r"pc\d+", name) for name in table.names):
        order = table.columns.order_for(Columns(count, score_names(count)))
        values = values if order is None else values[:, order]
    try:
        send = partial(_invert_on_server, session, fields)
        parts, (names, *_) = zip(
            *(yield from in_parts(session, values, timeout, send)), strict=True
        )
        rows = _joined(parts)
    except NotFoundError as error:
        model = revision.model if isinstance(revision, Revision) else None
        if error.reason != "REVISION_NOT_FOUND" or model is None or model.id != model_id:
            raise
        request = pb.GetModelInfoRequest(model_id=model_id)
        info = (yield from session.unary("GetModelInfo", request, timeout)).info
        if not 0 < info.first_served_revision <= model.revision:
            raise  # Their model was deleted, and this is another under its ID.
        rows, names = yield Compute(partial(_invert_here, model, values))
    return table.shaped(rows, labels_for(scores, names))


def _invert_on_server(
    session: Session, fields: dict[str, Any], part: Floats, _: int, seconds: float
) -> Call[tuple[Floats, Sequence[str]]]:
    if len(part) <= _FEW_SCORES and part.nbytes <= CHUNK_BYTES:
        request = pb.InverseTransformRequest(**fields)
        write_matrix(request.scores, part, data_type_of(part))
        reply = yield from session.unary("InverseTransform", request, seconds)
        rows = read_matrix(reply.rows).copy()
    else:
        messages = partial(
            matrix_messages, pb.InverseTransformStreamRequest, fields, "scores", part
        )
        rows, reply, _gaps = yield from receive_matrix(
            session, "InverseTransformStream", messages, "rows", len(part), seconds
        )
    # Any later part must use the same revision.
    fields.update(revision=reply.revision, tag=None)
    return rows, reply.feature_names[:]


def _invert_here(model: Model, values: Floats) -> tuple[Floats, Sequence[str]]:
    rows = invert(Batch(values), projection_of(model), model.options, model.id, model.revision)
    return rows.astype(values.dtype, copy=False), (model.feature_names or ())[: rows.shape[1]]


def _joined(parts: tuple[Floats, ...]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
