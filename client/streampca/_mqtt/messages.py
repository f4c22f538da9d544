"""What passes between the broker's side of the bridge and the service's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from streampca._mqtt.deduplication import Verdict


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    is_retained: bool
    is_redelivered: bool
    # What the acknowledgement needs. A packet's ID means nothing on another connection.
    connection: object
    packet_id: int
    qos: int


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


@dataclass(slots=True)
class SensorReading:
    delivery: Delivery
    row: bytes
    # As the device wrote them, to be echoed.
    timestamp: Any
    sequence: Any
    verdict: Verdict
    # The device's mark once this reading is counted.
    watermark: int
