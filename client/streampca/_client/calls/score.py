"""Score and drift."""

# Otherwise the annotations of nested functions are evaluated at every call.
from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from streampca._client.calls.arguments import read, read_number, revision_fields
from streampca._client.calls.session import Session
from streampca._client.calls.splitting import in_parts
from streampca._client.calls.steps import Call
from streampca._client.results.model import Acknowledgement
from streampca._client.results.reports import Drift, Report
from streampca._core.arrays import Array, Floats
from streampca._core.errors import (
    AbortedError,
    FailedPreconditionError,
    InvalidArgumentError,
    quote,
)
from streampca._core.gaps import NO_GAPS
from streampca._core.limits import MAX_FEATURES, check_width
from streampca._wire.matrix import (
    CHUNK_BYTES,
    data_type_of,
    matrix_messages,
    read_matrix,
    read_vector,
    write_matrix,
)
from streampca._wire.options import read_gaps
from streampca.v1 import pca_pb2 as pb

DEFAULT_RATE = 0.01


def score(
    session: Session,
    /,
    model_id: str,
    X: Any,
    *,
    false_alarm_rate: float = DEFAULT_RATE,
    top_sensors: int = 0,
    revision: int | None = None,
    tag: str | None = None,
    max_staleness: float = 0.0,
    timeout: float | None = None,
) -> Call[Report]:
    """Tell how unusual each row is, and alarm on `false_alarm_rate` of the healthy ones.

    `top_sensors` names that many of the worst sensors for each row. With lags the rows are taken as
    one series; for a series that comes in batches, use `monitor`.
    """
    fields = revision_fields(model_id, revision, tag, max_staleness) | settings(
        false_alarm_rate, top_sensors
    )
    table = yield from read(X)
    replies = yield from request_reports(
        session, fields | {"feature_names": table.names}, table.rows, timeout
    )
    return read_report(model_id, replies)


def get_drift(
    session: Session,
    /,
    model_id: str,
    *,
    revision: int | None = None,
    tag: str | None = None,
    timeout: float | None = None,
) -> Call[Drift]:
    """How far the latest revision has moved from a tagged or fitted one."""
    request = pb.GetDriftRequest(**revision_fields(model_id, revision, tag))
    reply = yield from session.unary("GetDrift", request, timeout)
    return Drift(
        id=model_id,
        revision=reply.revision,
        base_revision=reply.base_revision,
        mean_distance=reply.mean_distance,
        mean_shift=read_vector(reply.mean_shift),
        angles=read_vector(reply.angles),
        variance_ratios=read_vector(reply.variance_ratios),
        feature_names=tuple(reply.feature_names) or None,
    )


def settings(false_alarm_rate: float, top_sensors: int) -> dict[str, Any]:
    if not (isinstance(top_sensors, Integral) and top_sensors >= 0):
        raise InvalidArgumentError(
            f"top_sensors is {quote(top_sensors)}; give a count", "INVALID_OPTION"
        )
    # On the wire, 0 means the default.
    if not (rate := read_number("false_alarm_rate", false_alarm_rate)):
        raise InvalidArgumentError("false_alarm_rate is 0; give a share above it", "INVALID_OPTION")
    return {"false_alarm_rate": rate, "top_sensors": min(int(top_sensors), MAX_FEATURES)}


def request_reports(
    session: Session,
    fields: dict[str, Any],
    rows: Floats,
    timeout: float | None,
    retry_for: float | None = None,
) -> Call[list[pb.Report]]:
    """Score the rows with one revision. Those to be learned are one write, and so one message."""
    check_width(rows.shape[1])
    if "learning" in fields:
        return (yield from _request(session, fields, rows, timeout, retry_for))
    reports: list[pb.Report] = []

    def send(part: Floats, _: int, seconds: float) -> Call[None]:
        request = partial(_request, session, rows=part, timeout=seconds, retry_for=retry_for)
        call = _after(reports[-1], fields, request) if reports else request(fields)
        reports.extend((yield from call))

    yield from in_parts(session, rows, timeout, send)
    return reports


def _after(
    last: pb.Report, fields: dict[str, Any], request: Callable[[Any], Call[list[pb.Report]]]
) -> Call[list[pb.Report]]:
    """Score a further part of the rows, with the revision that scored the last."""
    fields = fields | {"tag": None, "history": last.history if last.HasField("history") else None}
    try:
        return (yield from request(fields | {"revision": last.revision}))
    except FailedPreconditionError as error:
        if error.reason != "MOMENTS_NOT_KEPT":
            raise
    # The model has been written to since. A stale read finds the revision if the server has it yet.
    reports = yield from request(fields | {"revision": None, "max_staleness_seconds": 1e9})
    if reports[0].revision != last.revision:
        raise AbortedError(
            "a proxy's limit on size split these rows over several calls, and the model changed "
            "between them; score with a tag, or in nginx set client_max_body_size 0",
            "CONCURRENT_WRITE",
        )
    return reports


def _request(
    session: Session,
    fields: dict[str, Any],
    rows: Floats,
    timeout: float | None,
    retry_for: float | None,
) -> Call[list[pb.Report]]:
    reply_bytes = 32 + 32 * min(fields["top_sensors"], rows.shape[1])
    row_bytes = max(rows[:1].nbytes, reply_bytes)
    if len(rows) <= max(1, CHUNK_BYTES // row_bytes) or "learning" in fields:
        request = pb.ScoreRequest(**fields)
        write_matrix(request.rows, rows, data_type_of(rows))
        return [(yield from session.unary("Score", request, timeout, retry_for)).report]

    messages = partial(matrix_messages, pb.ScoreStreamRequest, fields, "rows", rows, row_bytes)
    replies = yield from session.collect("ScoreStream", messages, timeout, retry_for)
    return [reply.report for reply in replies]


def read_report(model_id: str, parts: Sequence[pb.Report]) -> Report:
    last, gaps = parts[-1], NO_GAPS
    statistics: Array = np.concatenate([read_matrix(part.statistics) for part in parts])
    n_rows = len(statistics)
    sensors = np.array([name for part in parts for name in part.sensors], object)
    shape = n_rows, len(sensors) // max(n_rows, 1)
    for part in parts:
        gaps = gaps.plus(read_gaps(part.gaps))
    withheld = np.zeros(n_rows, np.bool_)
    acknowledgement = None
    if last.HasField("learned"):
        withheld[last.learned.withheld[:]] = True
        acknowledgement = Acknowledgement(
            model_id, last.learned.revision, last.learned.n_samples, gaps, last.learned.duplicate
        )
    t2, spe, residual, distance = statistics.T
    t2_limit, spe_limit, residual_limit, distance_limit = last.limits
    return Report(
        id=model_id,
        revision=last.revision or None,
        t2=t2,
        spe=spe,
        residual=residual,
        distance=distance,
        alarm=distance > distance_limit,
        t2_limit=t2_limit,
        spe_limit=spe_limit,
        residual_limit=residual_limit,
        distance_limit=distance_limit,
        sensors=sensors.reshape(shape),
        contributions=np.concatenate([read_vector(p.contributions) for p in parts]).reshape(shape),
        gaps=gaps,
        withheld=withheld,
        acknowledgement=acknowledgement,
        not_scored=last.not_scored or None,
    )
