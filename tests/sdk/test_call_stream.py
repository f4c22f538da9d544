"""A busy client's small calls travel on a CallStream, and behave as if they did not."""

import signal
import subprocess
import sys
import threading
import time

import pytest

import streampca
from tests.rpc.raw import B_SCORES, wait_until
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b, assert_near
from tests.support.proxy import Proxy
from tests.support.scraping import scrape


def open_stream(server, client):
    """Call until one of the client's CallStreams is open."""

    def is_open():
        for _ in range(5):
            assert_near(client.transform("b", B), B_SCORES)
        return scrape(server)["open_calls line"]

    wait_until(is_open)


@pytest.fixture
def own_server(start_server):
    """One that the test may stop."""
    server = start_server("--metrics-listen=127.0.0.1:0")
    with streampca.Client(server.address) as client:
        client.fit("b", B)
    return server


@pytest.fixture
def own(own_server):
    server = own_server
    with streampca.Client(server.address) as client:
        open_stream(server, client)
        yield server, client


def test_an_error_keeps_its_type_and_the_next_call_works(own):
    _, client = own
    with pytest.raises(streampca.NotFoundError, match="absent"):
        client.transform("absent", B)
    assert_near(client.transform("b", B), B_SCORES)


def test_a_deadline_holds_and_its_late_reply_goes_to_nobody(own):
    server, client = own
    server.process.send_signal(signal.SIGSTOP)
    try:
        started = time.monotonic()
        with pytest.raises(streampca.DeadlineExceededError):
            client.transform("b", 2 * B, timeout=0.2)
        # A stream lives for 30 seconds, so it was the deadline that ended the call.
        assert time.monotonic() - started < 20
    finally:
        server.process.send_signal(signal.SIGCONT)
    open_stream(server, client)


def test_a_restart_goes_unnoticed(own):
    server, client = own
    server.restart()
    assert_near(client.transform("b", B), B_SCORES)


def test_a_busy_stream_does_not_keep_the_server_from_draining(own):
    server, client = own
    acknowledged = []

    def write():
        with pytest.raises(streampca.UnavailableError):  # noqa: PT012
            while True:
                acknowledged.append(client.partial_fit("b", B))

    (writer := threading.Thread(target=write)).start()
    wait_until(lambda: len(acknowledged) > 10)
    assert server.stop() == 0
    writer.join()
    server.start()
    with streampca.Client(server.address) as fresh:
        assert_is_model_of_b(fresh.get_model("b"), copies=1 + len(acknowledged))


def test_a_write_whose_reply_is_lost_counts_once(own_server):
    server = own_server
    with Proxy(server.address) as proxy, streampca.Client(proxy.address) as client:
        open_stream(server, client)
        proxy.lose_reply()
        assert client.partial_fit("b", B).n_samples == 8
        assert proxy.cuts == 1
        assert_is_model_of_b(client.get_model("b"), copies=2)


def test_an_idle_client_holds_no_stream_and_no_thread(own_server):
    server = own_server
    with streampca.Client(server.address) as client:
        before = set(threading.enumerate())
        open_stream(server, client)
        wait_until(lambda: set(threading.enumerate()) <= before)
        assert_near(client.transform("b", B), B_SCORES)


def test_a_script_that_never_closes_its_client_ends_quietly(address, model_id):
    script = f"""
import streampca
pca = streampca.Client({address!r})
for _ in range(50):
    pca.partial_fit({model_id!r}, [1.0, 2.0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
