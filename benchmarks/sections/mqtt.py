"""The MQTT bridge, with its defaults, beside a subscriber that only counts its messages."""

import numpy as np

from benchmarks.cases import Comparison, Entry
from benchmarks.data import Dataset
from benchmarks.services import STREAMPCA


def _compare(protocol: str) -> Comparison:
    options = {"protocol": protocol}
    return Comparison(
        f"mqtt/bridge-{protocol}",
        f"Readings of 52 sensors from a queue in Mosquitto, MQTT {protocol}",
        Dataset(20_000, 52),
        exact=lambda rows: np.arange(len(rows), dtype=np.float64),
        entries=[
            Entry("streampca-mqtt", "ours", "mqtt.bridge", options, server=STREAMPCA),
            Entry("bare paho subscriber", "limit", "mqtt.bare", options, target=0.5),
        ],
        rate_of="readings",
    )


CASES: list[Comparison] = [_compare("5"), _compare("3.1.1")]
