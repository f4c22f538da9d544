"""The messages that the bridge receives and publishes, and the readings parsed from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from streampca._mqtt.deduplication import Verdict


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    is_retained: bool
    is_redelivered: bool
    # For the acknowledgement. A packet ID is valid only on its own connection.
    connection: object
    packet_id: int
    qos: int


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


@dataclass(slots=True)
class Reading:
    delivery: Delivery
    row: bytes
    # As the device sent them, to be repeated in the output.
    timestamp: Any
    sequence: Any
    verdict: Verdict
    # The device's watermark once this reading is counted.
    watermark: int
