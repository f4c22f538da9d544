"""A real Mosquitto and a real bridge, each in a process of its own."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from tests.mqtt.peers import until
from tests.support.data import ROOT

BRIDGE = [sys.executable, "-m", "streampca._mqtt"]


def program(name):
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")):
        missing = pytest.fail if os.environ.get("STREAMPCA_TEST_NO_SKIPS") else pytest.skip
        missing(f"{name} is not installed")
    return path


class Process:
    def __init__(self, command, log, environment=None):
        self.command, self.log, self._environment = command, log, environment or {}
        self.start()

    def start(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STREAMPCA_")}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=inherited | self._environment
            )

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(timeout=30)

    def kill(self):
        self.stop(signal.SIGKILL)


class Broker(Process):
    """With the shipped configuration, but on a free loopback port."""

    def __init__(self, directory, *lines):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        own = [
            f"listener {self.port} 127.0.0.1",
            f"persistence_location {directory}/",
            f"user {getpass.getuser()}",
            *lines,
        ]
        replaced = tuple(line.split()[0] for line in own)
        shipped = (ROOT / "deploy/mqtt/mosquitto.conf").read_text().splitlines()
        config = directory / "mosquitto.conf"
        config.write_text(
            "\n".join([*own, *(s for s in shipped if not s.startswith(replaced)), ""])
        )
        super().__init__([program("mosquitto"), "-c", config], directory / "mosquitto.log")

    def start(self):
        super().start()
        until(self._is_listening)

    def _is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Bridge(Process):
    def finish(self):
        """Stop it, and return its counts."""
        assert self.stop() == 0, self.log.read_text()
        return json.loads(self.log.read_text().splitlines()[-1])

    def last_words(self):
        assert self.process.wait(timeout=30) == 1
        assert "Traceback" not in self.log.read_text()
        return self.log.read_text().splitlines()[-1]
