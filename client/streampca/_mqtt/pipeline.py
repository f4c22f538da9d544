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
from streampca._mqtt.faults import Rejection, SetupError
from streampca._mqtt.ledger import Verdict
from streampca._mqtt.messages import Delivery, Reading
from streampca._mqtt.outputs import Outputs
from streampca._mqtt.routes import Route
from streampca._mqtt.service import REFUSALS, Feed, Service, Target, find_target
from streampca._mqtt.settings import Settings
from streampca._mqtt.topics import wildcards

# The ledgers, between them, remember from this many readings to twice as many.
_REMEMBERED = 100_000
_FRESH = Verdict.NEW, Verdict.RESTART
_OF_THE_SETUP = {
    "COLUMN_MISMATCH",
    "INVALID_OPTION",
    "MODEL_NOT_FOUND",
    "OPTIONS_CONFLICT",
    "TAG_NOT_FOUND",
}
log = structlog.get_logger()


class Pipeline:
    def __init__(self, settings: Settings, service: Service, outputs: Outputs) -> None:
        self._settings, self._service, self._outputs = settings, service, outputs
        self._route_for = lru_cache(1 << 14)(self._find_route)
        self._targets: dict[tuple[str, str], Target] = {}
        self._feeds: dict[tuple[str, str], Feed] = {}
        self._since_ageing = 0

    def process(self, deliveries: Sequence[Delivery], *, is_retry: bool = False) -> int:
        """Deal with the first so many, at least one. Acknowledge them before the next call."""
        waiting: defaultdict[Feed, list[Reading]] = defaultdict(list)
        n_taken = 0
        for delivery in deliveries:
            try:
                if not self._sort(delivery, waiting):
                    break
            except Rejection as rejection:
                self._outputs.reject(delivery, rejection)
            n_taken += 1
        for feed, readings in waiting.items():
            self._send(feed, readings, is_retry)
        if not is_retry:
            self._age(n_taken)
        return n_taken

    def _sort(self, delivery: Delivery, waiting: dict[Feed, list[Reading]]) -> bool:
        """Put a reading with its device's others. False if it must wait for the next round."""
        # A retained message is an old one, which the broker repeats at each subscription.
        if delivery.is_retained or (route := self._route_for(delivery.topic)) is None:
            self._outputs.counts["ignored"] += 1
            return True
        document = payloads.parse(delivery.payload)
        timestamp = sequence = key = None
        if route.sequence:
            number = payloads.label(document, route.sequence, "sequence")
            key = sequence = payloads.sequence_of(number)
        if route.timestamp:
            timestamp = payloads.label(document, route.timestamp, "timestamp")
            key = payloads.nanoseconds_of(timestamp, route.max_clock_lead)
        device = payloads.device_of(document, route.device) if route.device else ""
        feed = self._feeds.get((delivery.topic, device))
        feed = feed or self._open(route, delivery.topic, device, document)
        row, ledger, verdict = feed.target.reader.read(document), feed.ledger, Verdict.NEW
        if key is not None:
            content = row if sequence is None else b"%d %b" % (sequence, row)
            verdict = ledger.judge(key, content, delivery.is_redelivered)
            if verdict is Verdict.RESTART:
                # Redelivered after a crash, the old count's last readings would pass for new ones.
                if feed in waiting:
                    return False
                log.info("a device counts anew", topic=feed.topic, device=device, sequence=key)
            ledger.enter(key, content, verdict)
        readings = waiting[feed]
        if verdict is Verdict.DUPLICATE:
            self._outputs.counts["duplicates"] += 1
        else:
            readings.append(Reading(delivery, row, timestamp, sequence, verdict, ledger.mark))
        return True

    def _find_route(self, topic: str) -> Route | None:
        """None for the bridge's own output, which a wide wildcard brings back."""
        if self._settings.is_output(topic):
            return None
        for route in self._settings.routes:
            if wildcards(route.filter, topic) is not None:
                return route
        raise Rejection("no_route", "no route has this topic; the session had it from earlier")

    def _open(self, route: Route, topic: str, device: str, first: payloads.Document) -> Feed:
        model_id = route.model_id(topic, device)
        try:
            known = self._targets.get((route.filter, model_id))
            target = known or find_target(self._service, route, model_id, first)
            target.reader.read(first)  # A bad reading must not settle a new model's columns.
            feed = Feed(self._service, route, target, topic, device)
        except REFUSALS as error:
            raise _refusal(route, error) from None
        if not known:
            log.info("feeding a model", model=model_id, topic=topic, columns=target.reader.names)
        self._targets[route.filter, model_id], self._feeds[topic, device] = target, feed
        return feed

    def _send(self, feed: Feed, readings: list[Reading], is_retry: bool) -> None:
        n_sent = 0
        try:
            for is_fresh, group in groupby(readings, lambda reading: reading.verdict in _FRESH):
                end = n_sent + len(list(group))
                learns = is_fresh and feed.route.learn != "none"
                while n_sent < end:
                    stop = min(end, n_sent + feed.target.batch_size) if learns else end
                    self._send_batch(feed, readings[n_sent:stop], learns)
                    n_sent = stop
        except REFUSALS as error:
            # The model may have been replaced, so look again; and one by one, the good get through.
            self._targets.pop((feed.route.filter, feed.target.id), None)
            self._feeds.pop((feed.topic, feed.device), None)
            for reading in readings[n_sent:]:
                if is_retry:
                    self._outputs.reject(reading.delivery, _refusal(feed.route, error))
                else:
                    self.process([reading.delivery], is_retry=True)

    def _send_batch(self, feed: Feed, readings: list[Reading], learns: bool) -> None:
        rows = np.frombuffer(b"".join([each.row for each in readings])).reshape(len(readings), -1)
        learned: list[Any]
        if learns:
            report = feed.learn(rows, readings[-1].mark)
            left_out = has_gaps(rows) & (feed.target.options.missing == "skip")
            learned = (~(left_out | (report.withheld if report else False))).tolist()
        else:
            report = feed.score(rows)
            learned = [False if feed.route.learn == "none" else None] * len(readings)
        self._outputs.report(feed, readings, report, learned)
        if readings[0].verdict in _FRESH:
            self._outputs.counts["readings"] += len(readings)
            return
        for reading in readings:
            if reading.verdict is Verdict.REDELIVERED:
                self._outputs.counts["redelivered"] += 1
            else:
                detail = (
                    f"model {quote(feed.target.id)} has later readings of this device, and may "
                    "have this one; it was scored and not learned"
                )
                self._outputs.reject(reading.delivery, Rejection("behind", detail))

    def _age(self, n_deliveries: int) -> None:
        self._since_ageing += n_deliveries
        if self._since_ageing >= _REMEMBERED:
            self._since_ageing = 0
            self._feeds = {key: feed for key, feed in self._feeds.items() if feed.ledger.age()}
            self._targets = {(f.route.filter, f.target.id): f.target for f in self._feeds.values()}


def _refusal(route: Route, error: Error) -> Rejection:
    """Where all of a route's readings would meet the same refusal, stop and keep them instead."""
    if route.has_one_model and error.reason in _OF_THE_SETUP:
        raise SetupError(f"the route of {route.topic!r} does not suit its model: {error}")
    return Rejection("refused", str(error))
