from contextlib import ExitStack

import pytest

import streampca
from tests.mqtt.peers import Peer, until
from tests.mqtt.processes import BRIDGE, Bridge, Broker


@pytest.fixture
def pca(address):
    with streampca.Client(address) as client:
        yield client


class Site(ExitStack):
    """A broker, a peer that hears the bridge's output, and bridges."""

    def __init__(self, directory, address):
        super().__init__()
        self._directory, self._address, self._n_bridges = directory, address, 0

    def open(self, *broker_lines, **peer_options):
        self.broker = Broker(self._directory, *broker_lines)
        self.callback(self.broker.kill)
        self.peer = Peer("127.0.0.1", self.broker.port, "peer", "streampca/#", **peer_options)
        self.callback(self.peer.close)
        return self

    def bridge(self, *flags, scheme="mqtt", environment=None, wait=True):
        self._n_bridges += 1
        n_before = len(self.peer.heard("status"))
        bridge = Bridge(
            [*BRIDGE, f"--broker={scheme}://127.0.0.1:{self.broker.port}", *flags],
            self._directory / f"bridge-{self._n_bridges}.log",
            {"STREAMPCA_SERVER": self._address} | (environment or {}),
        )
        self.callback(lambda: print(bridge.log.read_text()))
        self.callback(bridge.kill)

        def is_running():
            assert bridge.process.poll() is None
            return any("received" in status for status in self.peer.heard("status")[n_before:])

        if wait:
            until(is_running)
        return bridge


@pytest.fixture
def bare_site(tmp_path, address):
    with Site(tmp_path, address) as site:
        yield site


@pytest.fixture
def site(bare_site):
    # Saving at each change is slow under a flood, and matters only where the broker is killed.
    return bare_site.open("autosave_interval 0")
