"""Getting, listing, tagging and deleting models, and checking access to them."""

from datetime import UTC

import numpy as np

from streampca._client.calls.arguments import request_id_or_new, revision_fields
from streampca._client.calls.matrix_replies import receive_matrix
from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call
from streampca._client.results.model import Model, ModelInfo
from streampca._core.arrays import Array
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.limits import check_name
from streampca._wire.matrix import read_matrix
from streampca._wire.model import decode_model
from streampca._wire.options import decode_options
from streampca.v1 import pca_pb2 as pb


def get_model(
    session: Session,
    /,
    model_id: str,
    *,
    revision: int | None = None,
    tag: str | None = None,
    max_staleness: float = 0.0,
    timeout: float | None = None,
) -> Call[Model]:
    """The latest revision of a model, or the one that `revision` or `tag` names.

    `max_staleness` accepts a revision that was the latest up to that many seconds ago.
    """
    request = pb.GetModelRequest(
        **revision_fields(model_id, revision, tag, max_staleness), as_bytes=True
    )
    reply = yield from session.unary("GetModel", request, timeout)
    return (yield from read_model(session, reply.model, timeout))


def get_model_info(
    session: Session, /, model_id: str, *, timeout: float | None = None
) -> Call[ModelInfo]:
    """A model's size, options and tags. Nothing is decomposed, so it works from the first row."""
    request = pb.GetModelInfoRequest(**revision_fields(model_id, None, None))
    return read_info((yield from session.unary("GetModelInfo", request, timeout)).info)


def get_covariance(
    session: Session,
    /,
    model_id: str,
    *,
    revision: int | None = None,
    tag: str | None = None,
    timeout: float | None = None,
) -> Call[Array]:
    """The sample covariance of all the rows, in their own units, as `numpy.cov` would give it."""
    request = pb.GetCovarianceRequest(**revision_fields(model_id, revision, tag), as_bytes=True)
    matrix, *_ = yield from receive_matrix(
        session, "GetCovariance", lambda: request, "rows", None, timeout
    )
    return matrix.astype(np.float64, copy=False)


def list_models(
    session: Session, /, *, prefix: str = "", timeout: float | None = None
) -> Call[list[ModelInfo]]:
    """Every model whose ID starts with `prefix`, in order of ID."""
    if prefix != "" and not (isinstance(prefix, str) and prefix.isprintable()):
        check_name("ID prefix", prefix)
    request, found = pb.ListModelsRequest(page_size=1000, id_prefix=prefix), []
    while True:
        reply = yield from session.unary("ListModels", request, timeout)
        found += [read_info(info) for info in reply.models]
        if not reply.next_page_token:
            return found
        request.page_token = reply.next_page_token


def delete_model(session: Session, /, model_id: str, *, timeout: float | None = None) -> Call[None]:
    """Delete a model with all its revisions and tags."""
    request = pb.DeleteModelRequest(
        **revision_fields(model_id, None, None), request_id=request_id_or_new()
    )
    yield from session.unary("DeleteModel", request, timeout)


def delete_revision(
    session: Session, /, model_id: str, revision: int, *, timeout: float | None = None
) -> Call[None]:
    """Delete an earlier revision that has no tag, such as a fit that has been replaced."""
    fields = revision_fields(model_id, revision, None)
    request = pb.DeleteRevisionRequest(**fields, request_id=request_id_or_new())
    yield from session.unary("DeleteRevision", request, timeout)


def tag(
    session: Session,
    /,
    model_id: str,
    tag: str,
    revision: int | None = None,
    *,
    timeout: float | None = None,
) -> Call[int]:
    """Name a revision, by default the latest, so that it stays. Returns its number."""
    check_name("tag", tag)
    request = pb.TagRevisionRequest(
        **revision_fields(model_id, revision, tag), request_id=request_id_or_new()
    )
    return int((yield from session.unary("TagRevision", request, timeout)).revision)


def delete_tag(
    session: Session, /, model_id: str, tag: str, *, timeout: float | None = None
) -> Call[None]:
    """Remove a tag. Its revision is then kept like any other that has been served."""
    request = pb.DeleteTagRequest(
        **revision_fields(model_id, None, tag), request_id=request_id_or_new()
    )
    yield from session.unary("DeleteTag", request, timeout)


def check_access(
    session: Session, /, write: bool = False, *, timeout: float | None = None
) -> Call[None]:
    """Raise if the server cannot be reached, or if the token lacks the scope."""
    yield from session.unary("CheckAccess", pb.CheckAccessRequest(write=bool(write)), timeout)


def read_model(
    session: Session, message: pb.Model, timeout: float | None, gaps: Gaps = NO_GAPS
) -> Call[Model]:
    """A Model from its message, fetching the components if they were too large to come with it."""
    if message.HasField("components"):
        components = read_matrix(message.components)
    else:
        fields = revision_fields(message.id, message.revision, None)
        request = pb.GetComponentsRequest(**fields, as_bytes=True)
        components, *_ = yield from receive_matrix(
            session, "GetComponents", lambda: request, "rows", message.n_components, timeout
        )
    return Model(**decode_model(message, components), gaps=gaps)


def read_info(message: pb.ModelInfo) -> ModelInfo:
    return ModelInfo(
        id=message.id,
        revision=message.revision,
        options=decode_options(message.options),
        n_samples=message.n_samples,
        n_features=message.n_features,
        feature_names=tuple(message.feature_names) or None,
        tags=dict(sorted(message.tags.items())),
        fitted_revisions=tuple(message.fitted_revisions),
        created_at=message.create_time.ToDatetime(UTC),
        updated_at=message.update_time.ToDatetime(UTC),
        kept_revisions=tuple(message.kept_revisions),
    )
