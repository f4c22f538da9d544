"""A simulated pump that publishes its sensors over MQTT. After a while its bearing runs hot.

The bearing stays within the range that it has in normal work. It is only too hot for the load.
"""

import argparse
import itertools
import json
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

# Each sensor's usual value, its response to the load and to the inlet's temperature, and its noise.
SENSORS = {
    "speed": (1450, 60, 0, 4),
    "flow": (120, 9, 0, 0.8),
    "inlet_pressure": (1.8, -0.06, 0, 0.01),
    "outlet_pressure": (6.4, 0.5, 0, 0.04),
    "current": (38, 4, -0.2, 0.3),
    "vibration": (2.1, 0.2, 0, 0.05),
    "inlet_temp": (24, 0, 2, 0.1),
    "outlet_temp": (27, 0.3, 2, 0.1),
    "winding_temp": (78, 5, 1, 0.4),
    "bearing_temp": (61, 3, 1.5, 0.25),
}
FAULT_DEGREES = 2.5


def readings(n_healthy, seed=None):
    rng = np.random.default_rng(seed)
    usual, by_load, by_inlet, noise = np.array(list(SENSORS.values())).T
    load, inlet = rng.normal(size=2)
    for number in itertools.count():
        load, inlet = 0.8 * np.array([load, inlet]) + 0.6 * rng.normal(size=2)
        values = rng.normal(usual + load * by_load + inlet * by_inlet, noise)
        values[-1] += FAULT_DEGREES * (number >= n_healthy)
        yield dict(zip(SENSORS, values.round(3).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--topic", default="plant/pump-1")
    parser.add_argument("--rate", type=float, default=20, help="readings a second")
    parser.add_argument("--fault-after", type=float, default=60, help="seconds")
    options = parser.parse_args()
    n_healthy = round(options.fault_after * options.rate)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    client = Client(CallbackAPIVersion.VERSION2)
    client.reconnect_delay_set(1, 2)
    client.connect_async(options.host, options.port)
    client.loop_start()
    with suppress(KeyboardInterrupt):
        for number, reading in enumerate(readings(n_healthy)):
            if number == n_healthy:
                print("the bearing starts to run hot", flush=True)
            stamped = {"time": datetime.now(UTC).isoformat(), **reading}
            client.publish(options.topic, json.dumps(stamped), qos=1)
            time.sleep(1 / options.rate)
    client.disconnect()


if __name__ == "__main__":
    main()
