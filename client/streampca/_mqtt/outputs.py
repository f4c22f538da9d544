"""The messages that the bridge publishes, and its counts."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import structlog
from pydantic_core import to_json

from streampca._client.results.reports import Report
from streampca._core.errors import quote
from streampca._mqtt.deduplication import NEW_VERDICTS, Verdict
from streampca._mqtt.errors import Rejection
from streampca._mqtt.messages import Delivery, Publication, Reading
from streampca._mqtt.producer import DeviceProducer

COUNTS = (
    "received",
    "readings",
    "learned",
    "alarms",
    "duplicates",
    "redelivered",
    "dead_letters",
    "ignored",
    "dropped",
)
# Brokers limit the size of a message. These keep it under 128 KiB.
_SCORES_PER_MESSAGE = 200
_MAX_QUOTED_BYTES = 16 << 10
_NO_WILDCARDS = str.maketrans("+#", "__")
log = structlog.get_logger()


class Outputs:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.counts = Counter(dict.fromkeys(COUNTS, 0))
        self._rejections: Counter[str] = Counter()
        self._waiting: list[Publication] = []

    def take(self) -> list[Publication]:
        taken, self._waiting = self._waiting, []
        return taken

    def status(self, state: str, *, with_counts: bool = True) -> Publication:
        content = {"state": state, **(self.counts if with_counts else {})}
        return Publication(f"{self._prefix}/status", to_json(content), retain=True)

    def reject(self, delivery: Delivery, rejection: Rejection) -> None:
        self.counts["dead_letters"] += 1
        self._rejections[rejection.reason] += 1
        letter = {"topic": delivery.topic, "reason": rejection.reason, "detail": str(rejection)}
        # The 1st, 2nd, 4th, 8th and so on, so that a broken device cannot flood the log.
        if (count := self._rejections[rejection.reason]).bit_count() == 1:
            log.warning("dead letter", **letter, count=count)
        quoted = delivery.payload[:_MAX_QUOTED_BYTES].decode(errors="backslashreplace")
        is_cut = len(delivery.payload) > _MAX_QUOTED_BYTES
        self._add("dead-letters", letter | {"payload": quoted, "truncated": is_cut})

    def report(
        self,
        producer: DeviceProducer,
        batch: list[Reading],
        report: Report | None,
        learned: list[Any],
    ) -> None:
        """`learned` holds True or False for each reading, or None where that is not known."""
        self.counts["learned"] += learned.count(True)
        level = producer.model.id.translate(_NO_WILDCARDS)
        source = {
            "model": producer.model.id,
            "revision": report.revision if report else None,
            "topic": producer.topic,
            "device": producer.device or None,
            "limit": report.distance_limit if report else None,
        }
        scores = list(_scores(batch, report, learned))
        if report:
            for index in np.flatnonzero(report.alarm):
                ranked = zip(
                    report.sensors[index], report.contributions[index].tolist(), strict=True
                )
                sensors = [{"name": name, "contribution": share} for name, share in ranked]
                self._add(f"alarms/{level}", source | scores[index] | {"sensors": sensors})
                self.counts["alarms"] += 1
        for start in range(0, len(scores), _SCORES_PER_MESSAGE):
            part = scores[start : start + _SCORES_PER_MESSAGE]
            self._add(f"scores/{level}", source | {"scores": part})
        if batch[0].verdict in NEW_VERDICTS:
            self.counts["readings"] += len(batch)
            return
        for reading in batch:
            if reading.verdict is Verdict.REDELIVERED:
                self.counts["redelivered"] += 1
            else:
                detail = (
                    f"model {quote(producer.model.id)} has later readings of this device, and may "
                    "have this one; it was scored and not learned"
                )
                self.reject(reading.delivery, Rejection(detail, "behind"))

    def _add(self, subtopic: str, content: dict[str, Any]) -> None:
        payload = to_json(content, inf_nan_mode="null")
        self._waiting.append(Publication(f"{self._prefix}/{subtopic}", payload))


def _scores(
    readings: list[Reading], report: Report | None, learned: list[Any]
) -> Iterator[dict[str, Any]]:
    statistics: Any = [(None, None, None, False)] * len(readings)
    if report:
        columns = report.t2, report.spe, report.distance, report.alarm
        statistics = zip(*(column.tolist() for column in columns), strict=True)
    for reading, (t2, spe, distance, alarm), is_learned in zip(
        readings, statistics, learned, strict=True
    ):
        yield {
            "timestamp": reading.timestamp,
            "sequence": reading.sequence,
            "t2": t2,
            "spe": spe,
            "distance": distance,
            "alarm": alarm,
            "learned": is_learned,
        }
