"""Transform and its inverse."""

import re
from functools import partial
from typing import Any

from streampca._client.calls.arguments import read, revision_fields
from streampca._client.calls.matrix_replies import receive_matrix
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call
from streampca._client.results.scores import Origin, as_scores, labels_for, origin_of, score_names
from streampca._core.columns import Columns
from streampca._core.errors import InvalidArgumentError, quote
from streampca._core.limits import MAX_FEATURES, MAX_MESSAGE_BYTES, check_width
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
    timeout: float | None = None,
) -> Call[Any]:
    """Project rows, or one row, on the components of one revision: by default the latest.

    Returns `Scores` of shape (n, k), or for a frame a frame with its index and the columns pc1,
    pc2 and so on. Either remembers its revision for `inverse_transform`.
    """
    fields = revision_fields(model_id, revision, tag, max_staleness)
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
    return as_scores(scores, table, Origin(model_id, reply.revision), gaps)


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
    if revision is None and tag is None and (origin := origin_of(scores)):
        if origin.model_id != model_id:
            raise InvalidArgumentError(
                f"these scores came from model {quote(origin.model_id)}, not {quote(model_id)}; "
                "give a revision or a tag to invert them all the same",
                "FOREIGN_SCORES",
            )
        revision = origin.revision
    fields = revision_fields(model_id, revision, tag)
    table = yield from read(scores)
    values, count = table.rows, table.rows.shape[1]
    check_width(count)
    if table.names and all(re.fullmatch(r"pc\d+", name) for name in table.names):
        order = table.columns.order_for(Columns(count, score_names(count)))
        values = values if order is None else values[:, order]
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
    return table.shaped(rows, labels_for(scores, reply.feature_names[:]))
