"""The steps of the MQTT check in checks/mqtt.sh, each run in a container beside the services."""

import os
import signal
import sys
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta

from numpy.testing import assert_equal

import streampca
from tests.mqtt.peers import Peer, assert_learned, calm, count_in, reading, until

MODEL_ID = "steady"
RATE, LONGEST_SECONDS = 50, 600


def await_alarm(pca):
    watcher = Peer("broker", 1883, uuid.uuid4().hex, "streampca/alarms/#")
    until(lambda: len(watcher.heard("alarms/pump-1")) >= 40, seconds=90)
    last = watcher.heard("alarms/pump-1")[-10:]
    assert_equal({alarm["sensors"][0]["name"] for alarm in last}, {"bearing_temp"})
    print(last[-1])


def await_progress(pca):
    """Wait until the backlog is gone, and readings reach the model one by one again."""
    watcher = Peer("broker", 1883, uuid.uuid4().hex, f"streampca/scores/{MODEL_ID}")

    def is_live():
        scores = watcher.scores(MODEL_ID)
        sent = scores and datetime.fromisoformat(scores[-1]["timestamp"])
        return len(scores) >= 20 and datetime.now(UTC) - sent < timedelta(seconds=0.5)

    until(is_live, seconds=60)
    watcher.client.unsubscribe(f"streampca/scores/{MODEL_ID}")
    watcher.close()
    print(f"the model has {count_in(pca, MODEL_ID)} readings")


def send(pca):
    """Publish until SIGTERM, and then compare the model with what the broker acknowledged."""
    is_over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: is_over.set())
    device, sent = Peer("broker", 1883, "device", "streampca/scores/#"), {}
    for row in calm(RATE * LONGEST_SECONDS):
        if is_over.is_set():
            break
        sent[now := datetime.now(UTC).isoformat()] = row
        device.send(f"plant/{MODEL_ID}", reading(row, time=now), wait=False)
        time.sleep(1 / RATE)
    device.send(f"plant/{MODEL_ID}", wait=True)
    until(lambda: {score["timestamp"] for score in device.scores(MODEL_ID)} == sent.keys())
    assert_learned(pca, MODEL_ID, list(sent.values()))
    print(f"each of the {len(sent)} acknowledged readings was scored, and is in the model once")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (await_alarm, await_progress, send)}
    with streampca.Client(os.environ["STREAMPCA_SERVER"], retry_for=30) as client:
        steps[sys.argv[1]](client)
