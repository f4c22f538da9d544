"""A busy client's small calls ride on open streams, and behave as if they did not."""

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


def open_a_line(client, model_id):
    def has_line():
        assert_near(client.transform(model_id, B), B_SCORES)
        return client._endpoints[client.address].lines._idle

    wait_until(has_line)


@pytest.fixture
def own(start_server):
    """A server that the test may stop, and a client with an open line to it."""
    server = start_server()
    with streampca.Client(server.address) as client:
        client.fit("b", B)
        open_a_line(client, "b")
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
        # A line lives for 30 seconds, so it was the deadline that ended the call.
        assert time.monotonic() - started < 20
    finally:
        server.process.send_signal(signal.SIGCONT)
    open_a_line(client, "b")


def test_a_restart_goes_unnoticed(own):
    server, client = own
    server.restart()
    assert_near(client.transform("b", B), B_SCORES)


def test_a_busy_line_does_not_keep_the_server_from_draining(own):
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


def test_a_write_whose_reply_is_lost_counts_once(address, model_id):
    with Proxy(address) as proxy, streampca.Client(proxy.address) as client:
        client.fit(model_id, B)
        open_a_line(client, model_id)
        proxy.lose_reply()
        assert client.partial_fit(model_id, B).n_samples == 8
        assert proxy.cuts == 1
        assert_is_model_of_b(client.get_model(model_id), copies=2)


def test_an_idle_client_holds_no_stream_and_no_thread(address, model_id):
    with streampca.Client(address) as client:
        client.fit(model_id, B)
        before = set(threading.enumerate())
        open_a_line(client, model_id)
        wait_until(lambda: set(threading.enumerate()) <= before)
        assert_near(client.transform(model_id, B), B_SCORES)


def test_a_script_that_never_closes_its_client_ends_quietly(address, model_id):
    script = f"""
import streampca
pca = streampca.Client({address!r})
for _ in range(50):
    pca.partial_fit({model_id!r}, [1.0, 2.0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
