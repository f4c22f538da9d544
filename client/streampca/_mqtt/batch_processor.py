"""One round of deliveries: read, sorted by device, scored and learned."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import structlog

from streampca._core.errors import Error, quote
from streampca._core.gaps import has_gaps
from streampca._mqtt import payloads
from streampca._mqtt.deduplication import Verdict
from streampca._mqtt.errors import Rejection, SetupError
from streampca._mqtt.messages import Delivery, SensorReading
from streampca._mqtt.outputs import Outputs
from streampca._mqtt.producer import (
    REFUSALS,
    DeviceProducer,
    ModelBinding,
    RetryingClient,
    bind_model,
)
from streampca._mqtt.routes import Route
from streampca._mqtt.settings import BridgeSettings
from streampca._mqtt.topics import wildcards

# The ledgers, between them, remember from this many readings to twice as many.
_DEDUPLICATION_WINDOW = 100_000
_NEW = Verdict.NEW, Verdict.RESTART
_SETUP_REASONS = {
    "COLUMN_MISMATCH",
    "INVALID_OPTION",
    "MODEL_NOT_FOUND",
    "OPTIONS_CONFLICT",
    "TAG_NOT_FOUND",
}
log = structlog.get_logger()


class BatchProcessor:
    def __init__(self, settings: BridgeSettings, service: RetryingClient, outputs: Outputs) -> None:
        self._settings, self._service, self._outputs = settings, service, outputs
        self._route_for = lru_cache(1 << 14)(self._find_route)
        self._models: dict[tuple[str, str], ModelBinding] = {}
        self._producers: dict[tuple[str, str], DeviceProducer] = {}
        self._since_expiry = 0

    def process(self, deliveries: Sequence[Delivery], *, is_retry: bool = False) -> int:
        """Deal with the first so many, at least one. Acknowledge them before the next call."""
        waiting: defaultdict[DeviceProducer, list[SensorReading]] = defaultdict(list)
        n_taken = 0
        for delivery in deliveries:
            try:
                if not self._enqueue(delivery, waiting):
                    break
            except Rejection as rejection:
                self._outputs.reject(delivery, rejection)
            n_taken += 1
        for producer, readings in waiting.items():
            self._send(producer, readings, is_retry)
        if not is_retry:
            self._expire(n_taken)
        return n_taken

    def _enqueue(
        self, delivery: Delivery, waiting: dict[DeviceProducer, list[SensorReading]]
    ) -> bool:
        """Put a reading with its device's others. False if it must wait for the next round."""
        # A retained message is an old one, which the broker repeats at each subscription.
        if delivery.is_retained or (route := self._route_for(delivery.topic)) is None:
            self._outputs.counts["ignored"] += 1
            return True
        document = payloads.parse(delivery.payload)
        timestamp = sequence = key = None
        if route.sequence:
            number = payloads.read_field(document, route.sequence, "sequence")
            key = sequence = payloads.sequence_of(number)
        if route.timestamp:
            timestamp = payloads.read_field(document, route.timestamp, "timestamp")
            key = payloads.nanoseconds_of(timestamp, route.max_clock_lead)
        device = payloads.device_of(document, route.device) if route.device else ""
        producer = self._producers.get((delivery.topic, device))
        producer = producer or self._new_producer(route, delivery.topic, device, document)
        row, deduplicator, verdict = (
            producer.model.reader.read(document),
            producer.deduplicator,
            Verdict.NEW,
        )
        if key is not None:
            content = row if sequence is None else b"%d %b" % (sequence, row)
            verdict = deduplicator.classify(key, content, delivery.is_redelivered)
            if verdict is Verdict.RESTART:
                # Redelivered after a crash, the old count's last readings would pass for new ones.
                if producer in waiting:
                    return False
                log.info("a device counts anew", topic=producer.topic, device=device, sequence=key)
            deduplicator.record(key, content, verdict)
        readings = waiting[producer]
        if verdict is Verdict.DUPLICATE:
            self._outputs.counts["duplicates"] += 1
        else:
            readings.append(
                SensorReading(delivery, row, timestamp, sequence, verdict, deduplicator.watermark)
            )
        return True

    def _find_route(self, topic: str) -> Route | None:
        """None for the bridge's own output, which a wide wildcard brings back."""
        if self._settings.is_output(topic):
            return None
        for route in self._settings.routes:
            if wildcards(route.filter, topic) is not None:
                return route
        raise Rejection("no_route", "no route has this topic; the session had it from earlier")

    def _new_producer(
        self, route: Route, topic: str, device: str, first: payloads.Document
    ) -> DeviceProducer:
        model_id = route.model_id(topic, device)
        try:
            known = self._models.get((route.filter, model_id))
            model = known or bind_model(self._service, route, model_id, first)
            model.reader.read(first)  # A bad reading must not settle a new model's columns.
            producer = DeviceProducer(self._service, route, model, topic, device)
        except REFUSALS as error:
            raise _refusal(route, error) from None
        if not known:
            log.info("feeding a model", model=model_id, topic=topic, columns=model.reader.names)
        self._models[route.filter, model_id], self._producers[topic, device] = model, producer
        return producer

    def _send(
        self, producer: DeviceProducer, readings: list[SensorReading], is_retry: bool
    ) -> None:
        n_sent = 0
        try:
            for is_new, group in groupby(readings, lambda reading: reading.verdict in _NEW):
                end = n_sent + len(list(group))
                learns = is_new and producer.route.learn != "none"
                while n_sent < end:
                    stop = min(end, n_sent + producer.model.batch_size) if learns else end
                    self._send_batch(producer, readings[n_sent:stop], learns)
                    n_sent = stop
        except REFUSALS as error:
            # The model may have been replaced, so look again; and one by one, the good get through.
            self._models.pop((producer.route.filter, producer.model.id), None)
            self._producers.pop((producer.topic, producer.device), None)
            for reading in readings[n_sent:]:
                if is_retry:
                    self._outputs.reject(reading.delivery, _refusal(producer.route, error))
                else:
                    self.process([reading.delivery], is_retry=True)

    def _send_batch(
        self, producer: DeviceProducer, readings: list[SensorReading], learns: bool
    ) -> None:
        rows = np.frombuffer(b"".join([each.row for each in readings])).reshape(len(readings), -1)
        learned: list[Any]
        if learns:
            report = producer.learn(rows, readings[-1].watermark)
            left_out = has_gaps(rows) & (producer.model.options.missing == "skip")
            learned = (~(left_out | (report.withheld if report else False))).tolist()
        else:
            report = producer.score(rows)
            learned = [False if producer.route.learn == "none" else None] * len(readings)
        self._outputs.report(producer, readings, report, learned)
        if readings[0].verdict in _NEW:
            self._outputs.counts["readings"] += len(readings)
            return
        for reading in readings:
            if reading.verdict is Verdict.REDELIVERED:
                self._outputs.counts["redelivered"] += 1
            else:
                detail = (
                    f"model {quote(producer.model.id)} has later readings of this device, and may "
                    "have this one; it was scored and not learned"
                )
                self._outputs.reject(reading.delivery, Rejection("behind", detail))

    def _expire(self, n_deliveries: int) -> None:
        self._since_expiry += n_deliveries
        if self._since_expiry >= _DEDUPLICATION_WINDOW:
            self._since_expiry = 0
            self._producers = {
                key: producer
                for key, producer in self._producers.items()
                if producer.deduplicator.expire()
            }
            self._models = {(f.route.filter, f.model.id): f.model for f in self._producers.values()}


def _refusal(route: Route, error: Error) -> Rejection:
    """Where all of a route's readings would meet the same refusal, stop and keep them instead."""
    if route.has_one_model and error.reason in _SETUP_REASONS:
        raise SetupError(f"the route of {route.topic!r} does not suit its model: {error}")
    return Rejection("refused", str(error))
