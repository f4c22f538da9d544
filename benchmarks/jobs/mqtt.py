"""Draining a persistent session's queue, which is filled first so that no publisher competes."""

import contextlib
import json
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import structlog
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from pydantic_core import to_json

from benchmarks.data import Rows
from benchmarks.jobs.sdk import scratch_model
from benchmarks.jobs.timing import Trial, once
from benchmarks.services import _free_port, _listening
from streampca._mqtt.batch_processor import BatchProcessor
from streampca._mqtt.bridge import Bridge
from streampca._mqtt.broker_client import WINDOW
from streampca._mqtt.settings import BridgeSettings, load

_TOPIC, _SESSION = "readings", "contestant"
_CONFIG = """listener {port} 127.0.0.1
allow_anonymous true
set_tcp_nodelay true
max_queued_messages 1000000
max_inflight_messages {window}
log_dest none
"""
_PATIENCE_SECONDS = 60


class _FiniteBridge(Bridge):
    """Stops once it has acknowledged the last reading, so that no idle wait is timed."""

    def __init__(self, settings: BridgeSettings, n_readings: int) -> None:
        super().__init__(settings)
        self._n_readings = n_readings

    def _process_inbox(self, processor: BatchProcessor) -> None:
        super()._process_inbox(processor)
        if self.counts["readings"] >= self._n_readings:
            self.stop()


def bare(rows: Rows, *, protocol: str) -> Trial:
    """Receive and acknowledge at QoS 1, with the bridge's window, and parse nothing."""
    with _queued(rows, protocol) as port:
        return once(lambda: _drain(port, _SESSION, protocol, len(rows)), len(rows))


def bridge(rows: Rows, *, address: str, protocol: str) -> Trial:
    """Score, learn, publish and acknowledge. The answer is the numbers of the readings scored."""
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(30))
    rows = rows.round(4)
    with _queued(rows, protocol) as port, scratch_model(address) as (pca, model_id):
        pca.fit(model_id, rows, feature_names=_names(rows), standardize=True, n_components=0.9)
        _subscribe(port, "reader", protocol, f"streampca/scores/{model_id}")
        flags = {"broker": f"127.0.0.1:{port}", "server": address, "protocol": protocol}
        flags |= {"topic": _TOPIC, "model": model_id, "sequence": "seq", "client-id": _SESSION}
        settings = load([f"--{name}={value}" for name, value in flags.items()])
        running = _FiniteBridge(settings, len(rows))
        # Only if readings went missing, which the check below then shows.
        (patience := threading.Timer(_PATIENCE_SECONDS, running.stop)).start()
        seconds = once(running.run, len(rows)).seconds
        patience.cancel()

        reader, scores = _connect(port, "reader", protocol), []
        reader.on_message = lambda _, __, sent: scores.extend(json.loads(sent.payload)["scores"])
        _loop_until(reader, lambda: len(scores) >= len(rows))
        learned = np.concatenate([rows, rows[[score["learned"] for score in scores]]])
        np.testing.assert_allclose(pca.get_model(model_id).mean, learned.mean(axis=0), rtol=1e-12)
    return Trial(seconds, np.array([score["sequence"] for score in scores], np.float64))


def _names(rows: Rows) -> list[str]:
    return [f"sensor_{index}" for index in range(rows.shape[1])]


@contextlib.contextmanager
def _queued(rows: Rows, protocol: str) -> Iterator[int]:
    """Yield the port of a broker that holds each row, as JSON, for the contestant."""
    if not (program := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")):
        raise FileNotFoundError("this case needs Mosquitto")
    port = _free_port()
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "mosquitto.conf")
        config.write_text(_CONFIG.format(port=port, window=WINDOW))
        with subprocess.Popen([program, "-c", config]) as broker:
            try:
                while not _listening(port) and broker.poll() is None:
                    time.sleep(0.01)
                _subscribe(port, _SESSION, protocol, _TOPIC)
                device, names = _connect(port, "device", "3.1.1"), _names(rows)
                for number, row in enumerate(rows.round(4).tolist()):
                    reading = dict(zip(names, row, strict=True), seq=number)
                    sent = device.publish(_TOPIC, to_json(reading), qos=1)
                    if number % 20 == 19:  # paho's own queue is slow when it is long.
                        device.loop()
                _loop_until(device, sent.is_published)
                yield port
            finally:
                broker.kill()


def _connect(port: int, name: str, protocol: str) -> paho.Client:
    version = paho.CallbackAPIVersion.VERSION2
    if protocol == "5":
        client = paho.Client(version, name, protocol=paho.MQTTv5)
        wishes = Properties(PacketTypes.CONNECT)
        wishes.SessionExpiryInterval, wishes.ReceiveMaximum = 3600, WINDOW
        client.connect("127.0.0.1", port, clean_start=False, properties=wishes)
    else:
        client = paho.Client(version, name, clean_session=False)
        client.connect("127.0.0.1", port)
    return client


def _subscribe(port: int, name: str, protocol: str, topic: str) -> None:
    client, granted = _connect(port, name, protocol), []
    client.on_subscribe = lambda *_: granted.append(topic)
    client.subscribe(topic, qos=1)
    _loop_until(client, lambda: bool(granted))


def _drain(port: int, name: str, protocol: str, count: int) -> None:
    client, left = _connect(port, name, protocol), iter(range(count - 1, -1, -1))
    client.on_message = lambda *_: next(left) or client.disconnect()
    client.loop_forever()


def _loop_until(client: paho.Client, is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError("the broker fell silent")
        client.loop()
    client.disconnect()
