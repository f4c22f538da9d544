"""The other clients of a broker: devices, and whoever reads the bridge's output."""

import json
import time
from collections import defaultdict

import numpy as np
from numpy.testing import assert_allclose, assert_equal
from paho.mqtt.client import CallbackAPIVersion, Client

import streampca

NAMES = ["a", "b", "c"]


def calm(n_rows, seed=0):
    """Rows so bounded that none is withheld as an outlier, so the model must have them all."""
    return np.random.default_rng(seed).uniform([0, 10, -5], [1, 30, 5], (n_rows, 3))


def reading(row, **labels):
    return dict(zip(NAMES, map(float, row), strict=True)) | labels


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def count_in(pca, model_id):
    try:
        return pca.get_model_info(model_id).n_samples
    except (streampca.NotFoundError, streampca.UnavailableError):
        return 0


def assert_learned(pca, model_id, rows):
    until(lambda: count_in(pca, model_id) >= len(rows))
    model = pca.get_model(model_id)
    assert_equal(model.n_samples, len(rows))
    assert_allclose(model.mean, np.mean(rows, axis=0), rtol=1e-10, atol=1e-12)
    assert_allclose(pca.get_covariance(model_id), np.cov(np.transpose(rows)), rtol=1e-9, atol=1e-12)


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


class Peer:
    """Publishes at QoS 1, and with a persistent session keeps all that it hears."""

    def __init__(self, host, port, name, listen_to=None, prepare=lambda client: None):
        self._heard, self._subscriptions = defaultdict(list), []
        self._n_sent, self._acknowledged = 0, []
        self.client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.on_message = lambda _, __, message: self._heard[message.topic].append(
            message.payload
        )
        client.on_subscribe = lambda *_: self._subscriptions.append(listen_to)
        client.on_publish = lambda _, __, packet_id, *___: self._acknowledged.append(packet_id)
        client.reconnect_delay_set(0.1, 0.5)
        prepare(client)
        client.connect_async(host, port)
        client.loop_start()
        until(client.is_connected)
        if listen_to:
            client.subscribe(listen_to, qos=1)
            until(lambda: self._subscriptions)

    def send(self, topic, *messages, retain=False, wait=True):
        for message in messages:
            payload = message if isinstance(message, bytes) else json.dumps(message)
            self.client.publish(topic, payload, qos=1, retain=retain)
            self._n_sent += 1
        if wait:
            until(lambda: len(self._acknowledged) == self._n_sent)

    def heard(self, subtopic):
        payloads = list(self._heard[f"streampca/{subtopic}"])
        return [json.loads(payload, parse_constant=_refuse) for payload in payloads]

    def scores(self, model_id):
        return [each for message in self.heard(f"scores/{model_id}") for each in message["scores"]]

    def state(self):
        return ([{}, *self.heard("status")])[-1].get("state")

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
