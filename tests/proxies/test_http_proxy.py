"""What a proxy that the environment names does to a client."""

import os
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

CALLER = """
import asyncio, sys, streampca

async def awaited():
    async with streampca.AsyncClient(sys.argv[1], retry_for=0) as pca:
        await pca.check_access()

for call in streampca.Client(sys.argv[1], retry_for=0).check_access, lambda: asyncio.run(awaited()):
    try:
        call()
        print("served")
    except streampca.UnavailableError as error:
        print(error)
"""


class Tunnel(socketserver.StreamRequestHandler):
    """Answers CONNECT, and leads only to the test's server."""

    def handle(self):
        self.server.requests.append(self.rfile.readline().decode().split()[:2])
        while self.rfile.readline().strip():
            pass
        self.wfile.write(f"HTTP/1.1 {self.server.status} -\r\n\r\n".encode())
        if self.server.status == 200:
            with socket.create_connection(self.server.target) as target:
                threading.Thread(target=relay, args=(target, self.request), daemon=True).start()
                relay(self.request, target)


def relay(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def proxy(address):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as mock:
        mock.daemon_threads, mock.requests, mock.status = True, [], 200
        mock.target = "127.0.0.1", int(address.rpartition(":")[2])
        mock.url = f"http://127.0.0.1:{mock.server_address[1]}"
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        mock.shutdown()


def call(address, **variables):
    others = {name: v for name, v in os.environ.items() if not name.lower().endswith("_proxy")}
    command = [sys.executable, "-c", CALLER, address]
    return subprocess.check_output(command, env=others | variables, text=True).splitlines()


def as_if_remote(address):
    """The SDK takes only plain addresses for loopback."""
    return f"dns:///{address}"


@pytest.mark.parametrize("variable", ["grpc_proxy", "https_proxy", "http_proxy"])
def test_calls_go_through_it(proxy, address, variable):
    assert call(as_if_remote(address), **{variable: proxy.url}) == ["served"] * 2
    assert proxy.requests == [["CONNECT", address]] * 2


def test_the_calls_that_do_not(proxy, address):
    remote = as_if_remote(address)
    assert call(address, http_proxy=proxy.url) == ["served"] * 2
    assert call(remote, http_proxy=proxy.url, no_proxy="127.0.0.1") == ["served"] * 2
    assert call(remote, HTTP_PROXY=proxy.url, HTTPS_PROXY=proxy.url) == ["served"] * 2
    assert proxy.requests == []


def test_a_refusal_names_the_variable_and_not_its_password(proxy, address):
    proxy.status = 403
    blocking, awaited = call(
        as_if_remote(address), http_proxy=proxy.url.replace("//", "//me:secret@")
    )
    for message in blocking, awaited:
        assert "http_proxy" in message
        assert "secret" not in message
