"""The service as the bridge uses it: a model's columns, and one device's batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import structlog
import xxhash

import streampca
from streampca._client.results.reports import Report
from streampca._core.arrays import Array
from streampca._core.columns import Columns
from streampca._core.errors import (
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    UnauthenticatedError,
    quote,
)
from streampca._core.limits import check_monitored_width, check_name
from streampca._core.options import DEFAULTS, Options
from streampca._mqtt.deduplication import Deduplicator, SequenceDeduplicator
from streampca._mqtt.errors import SetupError
from streampca._mqtt.payloads import Document, RowReader, sensors_in
from streampca._mqtt.routes import Route

T = TypeVar("T")
# The request is at fault, so making it again would not help.
REFUSALS = InvalidArgumentError, FailedPreconditionError, NotFoundError

_MIN_BATCH = 20
# A model that learns every reading would otherwise be decomposed for every batch.
_STALENESS_SECONDS = 1.0
# Brokers limit a topic's levels, and the ID is part of the output's topics.
_MAX_ID_LEVELS = 32
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class RetryingClient:
    """A client that outwaits any outage. `pause` keeps the broker's connection alive meanwhile."""

    client: streampca.Client
    pause: Callable[[], None]

    def call(self, request: Callable[[], T]) -> T:
        """Every write carries a sequence, so it is safe to repeat."""
        last_reason = None
        while True:
            try:
                result = request()
            except REFUSALS:
                raise
            except (UnauthenticatedError, PermissionDeniedError) as error:
                raise SetupError(
                    f"{error}; check STREAMPCA_TOKEN or STREAMPCA_TOKEN_FILE"
                ) from None
            except Error as error:
                if error.reason != last_reason:
                    log.warning("waiting for the service", error=str(error))
                last_reason = error.reason
                self.pause()
            else:
                if last_reason is not None:
                    log.info("the service is back")
                return result


@dataclass(slots=True)
class ModelBinding:
    """A model as one route feeds it."""

    id: str
    reader: RowReader
    asked: dict[str, Any]
    options: Options
    n_samples: int

    @property
    def batch_size(self) -> int:
        """One revision scores a whole batch, so a backlog must not outweigh what it has learned."""
        weight = min(self.n_samples, self.options.forgetting or self.n_samples)
        return max(_MIN_BATCH, int(weight) // 10)


def bind_model(
    service: RetryingClient, route: Route, model_id: str, first: Document
) -> ModelBinding:
    check_name("model ID", model_id)
    if model_id.count("/") >= _MAX_ID_LEVELS:
        raise InvalidArgumentError(
            f"model ID {quote(model_id)} has more than {_MAX_ID_LEVELS} levels", "INVALID_NAME"
        )
    try:
        info = service.call(partial(service.client.get_model_info, model_id))
    except NotFoundError:
        if route.learn == "none":
            raise
        info = None
    asked = route.options(for_new_model=info is None)
    options = info.options if info else Options(**asked).over(DEFAULTS)
    Options(**asked).check_agrees_with(options, model_id)
    if info and not (route.fields or info.feature_names):
        raise InvalidArgumentError(
            f"the columns of model {quote(model_id)} have no names; list the fields in their order",
            "COLUMN_MISMATCH",
        )
    columns = route.columns or {
        name: name for name in (info and info.feature_names) or sensors_in(first, route)
    }
    Columns(len(columns), tuple(columns)).check()
    check_monitored_width(options.n_features(len(columns)), "monitoring")
    reader = RowReader(columns, options.allows_gaps)
    return ModelBinding(model_id, reader, asked, options, info.n_samples if info else 0)


class DeviceProducer:
    """One device's way into a model: a producer, in the service's terms."""

    def __init__(
        self, service: RetryingClient, route: Route, model: ModelBinding, topic: str, device: str
    ) -> None:
        self.route, self.model, self.topic, self.device = route, model, topic, device
        self._service, client = service, service.client
        # Positions of different kinds cannot be compared, so each kind is another producer.
        kind = "timestamp" if route.timestamp else "sequence" if route.sequence else "unnumbered"
        sender = xxhash.xxh3_128_hexdigest(f"{topic}\0{device}".encode())
        self._producer_id = f"mqtt-{kind}-{sender}"
        # Asking takes write scope, which a route that only scores must not need.
        ask = partial(client.get_last_sequence, model.id, self._producer_id)
        self.deduplicator = (SequenceDeduplicator if kind == "sequence" else Deduplicator)(
            0 if route.learn == "none" else service.call(ask)
        )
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

    def score(self, rows: Array) -> Report | None:
        """Score without learning. None while a model that learns is too young for it."""
        try:
            return self._service.call(partial(self._scoring_monitor.score, rows))
        except REFUSALS as error:
            if self.route.learn != "none" and error.reason in ("MODEL_NOT_FOUND", "TOO_FEW_ROWS"):
                return None
            raise

    def learn(self, rows: Array, watermark: int) -> Report | None:
        """Score, then learn as the route says. The rows are on disk on return."""
        deduplicator, model, service = self.deduplicator, self.model, self._service
        span = deduplicator.position + 1, deduplicator.position_for(watermark)
        report: Report | None
        if self.route.learn == "healthy":
            report = service.call(partial(self._learning_monitor.score, rows, sequence=span))
            done = report.acknowledgement
        else:
            report = self.score(rows)
            done = service.call(
                lambda: service.client.partial_fit(
                    model.id,
                    rows,
                    feature_names=model.reader.names,
                    producer_id=self._producer_id,
                    sequence=span,
                    **model.asked,
                )
            )
        assert done is not None
        deduplicator.position, model.n_samples = span[1], done.n_samples
        return report
