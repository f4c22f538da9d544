"""Score and GetDrift."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np

from streampca._core.alarms.basis import DISTANCE, N_STATISTICS
from streampca._core.definition import Definition
from streampca._core.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceExhaustedError,
)
from streampca._core.limits import MAX_MESSAGE_BYTES, check_monitored_width
from streampca._core.preprocessing import Preprocessor
from streampca._core.state import Batch
from streampca._wire.matrix import AS_VALUES, read_matrix, write_matrix
from streampca._wire.options import write_gaps
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.monitoring.detector_cache import CachedDetector, DetectorCache
from streampca_server.monitoring.scoring import ScoredBatch, score
from streampca_server.registry.partial_fit import PartialFitter
from streampca_server.registry.reader import RevisionRef
from streampca_server.registry.update_builder import UpdateBuilder
from streampca_server.registry.updates import changed_meanwhile
from streampca_server.rpc.offload import compute, work_to_learn
from streampca_server.rpc.replies import data_type
from streampca_server.rpc.request_stream import RequestStream, shutting_down
from streampca_server.rpc.requests import read_header, read_key, read_revision

_DEFAULT_RATE, _LOWEST_RATE, _HIGHEST_RATE = 0.01, 1e-9, 0.5
ScoreHeader = pb.ScoreRequest | pb.ScoreStreamRequest.Header
ScoreMessage = pb.ScoreRequest | pb.ScoreStreamRequest


@dataclass(frozen=True, slots=True)
class ScoreServicer:
    detectors: DetectorCache
    partial_fitter: PartialFitter

    async def score(self, request: pb.ScoreRequest) -> pb.ScoreResponse:
        scorer = await self._scorer(request, follow=False)
        reply = pb.ScoreResponse()
        await scorer.answer(request, reply.report)
        return reply

    async def score_stream(
        self, requests: RequestStream[pb.ScoreStreamRequest]
    ) -> AsyncIterator[pb.ScoreStreamResponse]:
        header: pb.ScoreStreamRequest.Header = await requests.header()
        scorer = await self._scorer(header, header.follow)
        async for message in requests:
            reply = pb.ScoreStreamResponse()
            await scorer.answer(message, reply.report)
            yield reply
            if requests.is_draining and (header.follow or header.HasField("learning")):
                raise shutting_down()

    async def get_drift(self, request: pb.GetDriftRequest) -> pb.GetDriftResponse:
        base = read_revision(request)
        then, now, drift = await self.detectors.drift(base)
        return pb.GetDriftResponse(
            revision=now.revision,
            base_revision=then.revision,
            angles=drift.angles.tolist(),
            mean_distance=drift.mean_distance,
            mean_shift=drift.mean_shift.tolist(),
            variance_ratios=drift.variance_ratios.tolist(),
            feature_names=now.definition.feature_names,
        )

    async def _scorer(self, request: ScoreHeader, follow: bool) -> "_Scorer | _LearningScorer":
        reports = _ReportWriter(request)
        ref = read_revision(request)
        if not request.HasField("learning"):
            cached = await self.detectors.get(ref)
            preprocessor = Preprocessor(cached.definition)
            return _Scorer(reports, self.detectors, ref if follow else None, cached, preprocessor)
        if not ref.means_latest:
            raise InvalidArgumentError(
                "a call that learns uses the latest revision; leave out the revision and the tag",
                "INVALID_CHOICE",
            )
        header = read_header(request.model_id, reports.names, request.learning)
        return _LearningScorer(
            reports, self.detectors, self.partial_fitter, await self.partial_fitter.open(header)
        )


class _ReportWriter:
    """Scores one batch after another as the request asks, and writes each one's report."""

    def __init__(self, request: ScoreHeader) -> None:
        self.names = tuple(request.feature_names)
        self._top, self._rate = request.top_sensors, request.false_alarm_rate or _DEFAULT_RATE
        if not _LOWEST_RATE <= self._rate <= _HIGHEST_RATE:
            raise InvalidArgumentError(
                f"the false-alarm rate is {self._rate}; give a share from {_LOWEST_RATE:g} to "
                f"{_HIGHEST_RATE}, such as {_DEFAULT_RATE}",
                "INVALID_OPTION",
            )
        self._history = read_matrix(request.history) if request.HasField("history") else None
        self._n_seen = 0

    def read(self, message: ScoreMessage) -> Batch:
        batch = Batch(read_matrix(message.rows), None, self.names, self._n_seen)
        self._n_seen += batch.n_samples
        return batch

    async def write(
        self,
        report: pb.Report,
        batch: Batch,
        as_bytes: bool,
        cached: CachedDetector | None,
        preprocessor: Preprocessor,
        builder: UpdateBuilder | None = None,
    ) -> ScoredBatch:
        columns = preprocessor.columns
        names = columns.names or self.names or map(str, range(columns.count))
        labels = list(names) if self._top else []
        row_bytes = 8 * N_STATISTICS + sum(
            sorted(10 + len(s.encode()) for s in labels)[-self._top :]
        )
        if batch.n_samples * row_bytes > MAX_MESSAGE_BYTES:
            raise ResourceExhaustedError(
                f"the report on {batch.n_samples:,} rows would pass the limit of "
                f"{MAX_MESSAGE_BYTES >> 20} MiB on a message; send smaller batches",
                "MESSAGE_LIMIT",
            )

        summarizer = builder.summarizer(batch.rows.shape[1]) if builder else None
        alarms = builder.recent_alarms if builder else np.empty(0)

        def work() -> ScoredBatch:
            detector = cached.detector if cached else None
            scored = score(detector, preprocessor, batch, self._top, summarizer, alarms)
            limits = cached.detector.limits(self._rate) if cached else (np.nan,) * N_STATISTICS
            report.revision = cached.revision if cached else 0
            report.limits.extend(limits)
            write_matrix(report.statistics, scored.statistics, data_type(as_bytes))
            is_alarm = scored.statistics[:, DISTANCE] > limits[DISTANCE]
            report.alarms.extend(is_alarm.nonzero()[0].tolist())
            if labels:
                blamed = np.where(np.isnan(scored.contributions), len(labels), scored.sensors)
                report.sensors.extend(np.array([*labels, ""], object)[blamed.ravel()].tolist())
                report.contributions.extend(scored.contributions.ravel().tolist())
            if builder:
                report.learned.withheld.extend(scored.withheld.nonzero()[0].tolist())
            else:
                write_gaps(report.gaps, scored.gaps)
            return scored

        width = preprocessor.definition.n_features
        cost = batch.n_samples * width * (width + 64) * (8 if self._top else 1)
        scored = await compute(cost + work_to_learn(batch, preprocessor.options), work)
        metrics.ROWS_SCORED.inc(batch.n_samples if cached else 0)
        metrics.ALARMS.inc(len(report.alarms))
        return scored

    def resume(self, preprocessor: Preprocessor) -> None:
        """Go on from the caller's history, if this is the first batch and there is one."""
        history, self._history = self._history, None
        if history is not None and (lags := preprocessor.options.lags):
            if history.shape[1] != preprocessor.columns.count:
                raise InvalidArgumentError(
                    f"the history has {history.shape[1]:,} columns; the model takes "
                    f"{preprocessor.columns.count:,}",
                    "COLUMN_MISMATCH",
                )
            Batch(history, may_have_gaps=preprocessor.options.allows_gaps).check()
            preprocessor.history = history[-lags:].astype(np.float64)


@dataclass(slots=True)
class _Scorer:
    """Scores without learning: with one revision, or with whichever `following` names."""

    reports: _ReportWriter
    detectors: DetectorCache
    following: RevisionRef | None
    cached: CachedDetector
    preprocessor: Preprocessor

    async def answer(self, message: ScoreMessage, report: pb.Report) -> None:
        if message.request_id or message.sequence or message.first_sequence:
            raise InvalidArgumentError(
                "a request ID or a sequence is for a call that learns; set `learning` too",
                "INVALID_CLAIM",
            )
        batch = self.reports.read(message)
        if self.following:
            self.cached = await self.detectors.get(self.following)
            self.preprocessor = self.preprocessor.moved_to(self.cached.definition)
        as_bytes = message.rows.data_type != AS_VALUES
        self.reports.resume(self.preprocessor)
        await self.reports.write(report, batch, as_bytes, self.cached, self.preprocessor)
        _write_history(report, self.preprocessor, as_bytes)


@dataclass(frozen=True, slots=True)
class _LearningScorer:
    """Scores each batch, and then learns from it."""

    reports: _ReportWriter
    detectors: DetectorCache
    partial_fitter: PartialFitter
    builder: UpdateBuilder

    async def answer(self, message: ScoreMessage, report: pb.Report) -> None:
        builder, batch = self.builder, self.reports.read(message)
        key = read_key(builder.header, message)
        preprocessor = builder.summarizer(batch.rows.shape[1]).preprocessor
        if (is_repeat := builder.is_repeat(key)) is None:
            is_repeat = await self.partial_fitter.earlier(builder.header.model_id, key) is not None
        end_of_series = preprocessor.history
        self.reports.resume(preprocessor)
        if is_repeat and np.array_equal(preprocessor.history, end_of_series, equal_nan=True):
            # Those rows did not come before this batch, and would make it look like a fault.
            preprocessor.history = end_of_series[:0]
        cached = await self._detector(builder.definition, report)
        as_bytes = message.rows.data_type != AS_VALUES
        scored = await self.reports.write(report, batch, as_bytes, cached, preprocessor, builder)
        work = work_to_learn(batch, builder.definition.options)
        update, gaps = await compute(
            work, lambda: builder.take(key, is_repeat, scored.recent_alarms)
        )
        (done,) = await self.partial_fitter.append(builder, [update])

        _write_history(report, preprocessor, as_bytes)
        write_gaps(report.gaps, gaps)
        learned = report.learned
        learned.revision, learned.n_samples = done.revision, done.n_samples
        learned.duplicate = done.duplicate
        if cached:
            due, made = cached.detector.refresh_at, cached.detector.n_samples
            learned.rows_until_refresh = due - (done.n_samples if done.n_samples < due else made)

    async def _detector(self, assumed: Definition, report: pb.Report) -> CachedDetector | None:
        check_monitored_width(assumed.n_features, "monitoring")
        model_id = self.builder.header.model_id
        try:
            cached = await self.detectors.get_for_learning(model_id)
        except FailedPreconditionError as error:
            report.not_scored = str(error)
            return None
        if (
            cached.definition.columns != assumed.columns
            or not cached.definition.options.learns_like(assumed.options)
        ):
            raise changed_meanwhile(model_id)
        return cached


def _write_history(report: pb.Report, preprocessor: Preprocessor, as_bytes: bool) -> None:
    if preprocessor.history.size:
        write_matrix(report.history, preprocessor.history, data_type(as_bytes))
