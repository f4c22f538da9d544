"""Each connection takes a file descriptor, and a process has only so many."""

import socket
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.rpc.raw import wait_until
from tests.support.health import health_of
from tests.support.servers import COMMAND, Server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it counts on Linux's limits")


def limited(how):
    return ["sh", "-c", f'ulimit {how} && exec "$@"', "sh", *COMMAND]


def connect(server, stack, count):
    host, port = server.address.split(":")
    for _ in range(count):
        stack.enter_context(socket.create_connection((host, int(port))))


def test_a_low_soft_limit_does_not_bound_the_callers(tmp_path):
    with Server(tmp_path, command=limited("-Sn 64")) as server, ExitStack() as stack:
        connect(server, stack, 100)
        wait_until(lambda: psutil.Process(server.process.pid).num_fds() > 100)
        assert health_of(server.address) == "SERVING"


def test_the_guard_on_memory_outlives_a_lack_of_them(tmp_path):
    server = Server(tmp_path, "--max-memory=1MB", command=limited("-n 64"))
    try:
        wait_until(lambda: "memory is short" in server.log.read_text())
        with ExitStack() as stack:
            connect(server, stack, 100)
            wait_until(lambda: "Too many open files" in server.log.read_text())
        wait_until(lambda: "memory is short" in server.log.read_text().rpartition("Too many")[2])
    finally:
        server.kill()
