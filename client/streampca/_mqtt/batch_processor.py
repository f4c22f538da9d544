"""Parses deliveries, groups them by device, and sends each group to be scored and learned."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import structlog

from streampca._core.errors import Error
from streampca._mqtt import payloads
from streampca._mqtt.deduplication import Verdict
from streampca._mqtt.errors import Rejection, SetupError
from streampca._mqtt.messages import Delivery, Reading
from streampca._mqtt.outputs import Outputs
from streampca._mqtt.producer import REFUSALS, DeviceProducer, ModelBinding, RetryingClient
from streampca._mqtt.routes import Route, wildcards
from streampca._mqtt.settings import BridgeSettings

# All devices together remember between this many readings and twice as many.
_DEDUPLICATION_WINDOW = 100_000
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
        """Returns how many were processed, at least one. Acknowledge those before the next call."""
        waiting: defaultdict[DeviceProducer, list[Reading]] = defaultdict(list)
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

    def _enqueue(self, delivery: Delivery, waiting: dict[DeviceProducer, list[Reading]]) -> bool:
        """Add a reading to its device's batch. False if it must wait for the next round."""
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
        row = producer.model.reader.read(document)
        dedup, verdict = producer.deduplicator, Verdict.NEW
        if key is not None:
            content = row if sequence is None else b"%d %b" % (sequence, row)
            verdict = dedup.classify(key, content, delivery.is_redelivered)
            if verdict is Verdict.RESTART:
                # Finish the old count first: if redelivered after a crash, it would look new.
                if producer in waiting:
                    return False
                log.info("a device counts anew", topic=producer.topic, device=device, sequence=key)
            dedup.record(key, content, verdict)
        readings = waiting[producer]
        if verdict is Verdict.DUPLICATE:
            self._outputs.counts["duplicates"] += 1
        else:
            readings.append(Reading(delivery, row, timestamp, sequence, verdict, dedup.watermark))
        return True

    def _find_route(self, topic: str) -> Route | None:
        """None for the bridge's own output, which a wide wildcard brings back."""
        if self._settings.is_output(topic):
            return None
        for route in self._settings.routes:
            if wildcards(route.filter, topic) is not None:
                return route
        raise Rejection("no route has this topic; the session had it from earlier", "no_route")

    def _new_producer(
        self, route: Route, topic: str, device: str, first: payloads.Document
    ) -> DeviceProducer:
        model_id = route.model_id(topic, device)
        try:
            known = self._models.get((route.filter, model_id))
            model = known or self._service.bind_model(route, model_id, first)
            model.reader.read(first)  # A bad reading must not determine a new model's columns.
            producer = DeviceProducer(self._service, route, model, topic, device)
        except REFUSALS as error:
            raise _refusal(route, error) from None
        if not known:
            log.info("feeding a model", model=model_id, topic=topic, columns=model.reader.names)
        self._models[route.filter, model_id], self._producers[topic, device] = model, producer
        return producer

    def _send(self, producer: DeviceProducer, readings: list[Reading], is_retry: bool) -> None:
        try:
            while readings:
                batch = producer.next_batch(readings)
                self._outputs.report(producer, batch, *producer.send(batch))
                del readings[: len(batch)]
        except REFUSALS as error:
            # The model may have been replaced, so look it up again. Retrying the readings one at a
            # time lets the valid ones through.
            self._models.pop((producer.route.filter, producer.model.id), None)
            self._producers.pop((producer.topic, producer.device), None)
            for reading in readings:
                if is_retry:
                    self._outputs.reject(reading.delivery, _refusal(producer.route, error))
                else:
                    self.process([reading.delivery], is_retry=True)

    def _expire(self, n_deliveries: int) -> None:
        self._since_expiry += n_deliveries
        if self._since_expiry >= _DEDUPLICATION_WINDOW:
            self._since_expiry = 0
            self._producers = {k: p for k, p in self._producers.items() if p.deduplicator.expire()}
            self._models = {(p.route.filter, p.model.id): p.model for p in self._producers.values()}


def _refusal(route: Route, error: Error) -> Rejection:
    """Stops the bridge if the whole route would be refused, so that the broker keeps its data."""
    if route.has_one_model and error.reason in _SETUP_REASONS:
        raise SetupError(f"the route of {route.topic!r} does not suit its model: {error}")
    return Rejection(str(error), "refused")
