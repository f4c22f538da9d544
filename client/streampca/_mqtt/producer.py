"""Calls to the streampca service: looking up a model, and sending one device's batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, ParamSpec, TypeVar

import numpy as np
import structlog
import xxhash

import streampca
from streampca._client.results.reports import Report
from streampca._core import errors
from streampca._core.arrays import Array
from streampca._core.columns import Columns
from streampca._core.gaps import has_gaps
from streampca._core.limits import check_monitored_width, check_name
from streampca._core.options import DEFAULTS, Options
from streampca._mqtt.deduplication import NEW_VERDICTS, Deduplicator, SequenceDeduplicator
from streampca._mqtt.errors import SetupError
from streampca._mqtt.messages import Reading
from streampca._mqtt.payloads import Document, RowReader, sensors_in
from streampca._mqtt.routes import Route

P = ParamSpec("P")
T = TypeVar("T")
# Errors in the request itself, which a retry would not fix.
REFUSALS = errors.InvalidArgumentError, errors.FailedPreconditionError, errors.NotFoundError

_MIN_BATCH = 20
# A model that learns every reading would otherwise be decomposed for every batch.
_STALENESS_SECONDS = 1.0
# Brokers limit a topic's levels, and the ID is part of the output's topics.
_MAX_ID_LEVELS = 32
log = structlog.get_logger()


@dataclass(slots=True)
class ModelBinding:
    """A model, and how one route's messages map to its columns."""

    id: str
    reader: RowReader
    asked: dict[str, Any]
    options: Options
    n_samples: int

    @property
    def batch_size(self) -> int:
        """One revision scores a whole batch, so a batch is kept small relative to the model."""
        weight = min(self.n_samples, self.options.forgetting or self.n_samples)
        return max(_MIN_BATCH, int(weight) // 10)


@dataclass(frozen=True, slots=True)
class RetryingClient:
    """Retries through any outage, calling `pause` in between to keep the MQTT connection alive."""

    client: streampca.Client
    pause: Callable[[], None]

    def call(self, method: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Every write carries a sequence, so it is safe to repeat."""
        last_reason = None
        while True:
            try:
                result = method(*args, **kwargs)
            except REFUSALS:
                raise
            except (errors.UnauthenticatedError, errors.PermissionDeniedError) as error:
                raise SetupError(
                    f"{error}; check STREAMPCA_TOKEN or STREAMPCA_TOKEN_FILE"
                ) from None
            except errors.Error as error:
                if error.reason != last_reason:
                    log.warning("waiting for the service", error=str(error))
                last_reason = error.reason
                self.pause()
            else:
                if last_reason is not None:
                    log.info("the service is back")
                return result

    def bind_model(self, route: Route, model_id: str, first: Document) -> ModelBinding:
        check_name("model ID", model_id)
        name = errors.quote(model_id)
        if model_id.count("/") >= _MAX_ID_LEVELS:
            raise errors.InvalidArgumentError(
                f"model ID {name} has more than {_MAX_ID_LEVELS} levels", "INVALID_NAME"
            )
        try:
            info = self.call(self.client.get_model_info, model_id)
        except errors.NotFoundError:
            if route.learn == "none":
                raise
            info = None
        asked = route.options(for_new_model=info is None)
        options = info.options if info else Options(**asked).over(DEFAULTS)
        Options(**asked).check_agrees_with(options, model_id)
        if info and not (route.fields or info.feature_names):
            raise errors.InvalidArgumentError(
                f"the columns of model {name} have no names; list the fields in their order",
                "COLUMN_MISMATCH",
            )
        columns = route.columns or {
            each: each for each in (info and info.feature_names) or sensors_in(first, route)
        }
        Columns(len(columns), tuple(columns)).check()
        check_monitored_width(options.n_features(len(columns)), "monitoring")
        reader = RowReader(columns, options.allows_gaps)
        return ModelBinding(model_id, reader, asked, options, info.n_samples if info else 0)


class DeviceProducer:
    """Sends one device's readings to a model, under a producer ID of its own."""

    def __init__(
        self, service: RetryingClient, route: Route, model: ModelBinding, topic: str, device: str
    ) -> None:
        self.route, self.model, self.topic, self.device = route, model, topic, device
        self._service, client = service, service.client
        # Positions of different kinds cannot be compared, so each kind is another producer.
        kind = "timestamp" if route.timestamp else "sequence" if route.sequence else "unnumbered"
        sender = xxhash.xxh3_128_hexdigest(f"{topic}\0{device}".encode())
        self._producer_id = f"mqtt-{kind}-{sender}"
        position = 0
        if route.learn != "none":  # This call needs write scope, which scoring alone must not.
            position = service.call(client.get_last_sequence, model.id, self._producer_id)
        self.deduplicator = (SequenceDeduplicator if kind == "sequence" else Deduplicator)(position)
        monitor = partial(
            client.monitor,
            model.id,
            feature_names=model.reader.names,
            false_alarm_rate=route.false_alarm_rate,
            top_sensors=route.top_sensors,
            retry_for=0,
        )
        self._scoring_monitor = monitor(
            tag=route.tag, max_staleness=0 if route.tag else _STALENESS_SECONDS
        )
        self._learning_monitor = monitor(learn=True, producer_id=self._producer_id, **model.asked)

    def next_batch(self, readings: list[Reading]) -> list[Reading]:
        """The leading readings that can go in one call: all new, or none new."""
        is_new = readings[0].verdict in NEW_VERDICTS
        size = self.model.batch_size if is_new and self.route.learn != "none" else None
        return list(takewhile(lambda r: (r.verdict in NEW_VERDICTS) == is_new, readings[:size]))

    def send(self, batch: list[Reading]) -> tuple[Report | None, list[Any]]:
        """The batch's report, and whether each reading was learned, or None if that is unknown."""
        rows = np.frombuffer(b"".join([each.row for each in batch])).reshape(len(batch), -1)
        if self.route.learn == "none" or batch[0].verdict not in NEW_VERDICTS:
            return self._score(rows), [False if self.route.learn == "none" else None] * len(batch)
        report = self._learn(rows, batch[-1].watermark)
        left_out = has_gaps(rows) & (self.model.options.missing == "skip")
        return report, (~(left_out | (report.withheld if report else False))).tolist()

    def _score(self, rows: Array) -> Report | None:
        """Score without learning. None while a model that learns has too few rows."""
        try:
            return self._service.call(self._scoring_monitor.score, rows)
        except REFUSALS as error:
            if self.route.learn != "none" and error.reason in ("MODEL_NOT_FOUND", "TOO_FEW_ROWS"):
                return None
            raise

    def _learn(self, rows: Array, watermark: int) -> Report | None:
        """Score, then learn as the route says. The rows are on disk on return."""
        deduplicator, model, service = self.deduplicator, self.model, self._service
        span = deduplicator.position + 1, deduplicator.position_for(watermark)
        report: Report | None
        if self.route.learn == "healthy":
            report = service.call(self._learning_monitor.score, rows, sequence=span)
            done = report.acknowledgement
        else:
            report = self._score(rows)
            done = service.call(
                service.client.partial_fit,
                model.id,
                rows,
                feature_names=model.reader.names,
                producer_id=self._producer_id,
                sequence=span,
                **model.asked,
            )
        assert done is not None
        deduplicator.position, model.n_samples = span[1], done.n_samples
        return report
