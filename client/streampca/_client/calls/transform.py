"""Transform and its inverse."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from streampca._client.calls.arguments import read, revision_fields
from streampca._client.calls.matrix_replies import receive_matrix
from streampca._client.calls.models import read_model
from streampca._client.calls.session import Session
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
from streampca._core.inverse import invert
from streampca._core.limits import MAX_FEATURES, MAX_MESSAGE_BYTES, check_width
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
    if rows.nbytes <= CHUNK_BYTES:
        request = pb.TransformRequest(**fields)
        write_matrix(request.rows, rows, data_type_of(rows))
        reply = yield from session.unary("Transform", request, timeout)
        scores, gaps = read_matrix(reply.scores).copy(), read_gaps(reply.gaps)
    else:
        messages = partial(matrix_messages, pb.TransformStreamRequest, fields, "rows", rows)
        scores, reply, gaps = yield from receive_matrix(
            session, "TransformStream", messages, "scores", len(rows), timeout
        )
    if reply.HasField("model"):
        # Very large components take another call, by which time they may have expired.
        with suppress(NotFoundError):
            known = Revision((yield from read_model(session, reply.model, timeout)))
            session.models.put(choice, reply.model_digest, known)
    origin = Origin(model_id, known if known and known == reply.revision else reply.revision)
    return as_scores(scores, table, origin, gaps)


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
        rows, names = yield from _invert_on_server(session, fields, values, timeout)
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
    session: Session, fields: dict[str, Any], values: Floats, timeout: float | None
) -> Call[tuple[Floats, Sequence[str]]]:
    if len(values) <= _FEW_SCORES and values.nbytes <= CHUNK_BYTES:
        request = pb.InverseTransformRequest(**fields)
        write_matrix(request.scores, values, data_type_of(values))
        reply = yield from session.unary("InverseTransform", request, timeout)
        rows = read_matrix(reply.rows).copy()
    else:
        kind = pb.InverseTransformStreamRequest
        messages = partial(matrix_messages, kind, fields, "scores", values)
        rows, reply, _ = yield from receive_matrix(
            session, "InverseTransformStream", messages, "rows", len(values), timeout
        )
    return rows, reply.feature_names[:]


def _invert_here(model: Model, values: Floats) -> tuple[Floats, Sequence[str]]:
    rows = invert(Batch(values), projection_of(model), model.options, model.id, model.revision)
    return rows.astype(values.dtype, copy=False), (model.feature_names or ())[: rows.shape[1]]
