"""`--workers`: several processes behind one port."""

import signal
import socket

import numpy as np
import psutil
import pytest

import streampca
from tests.app.launch import failed_start
from tests.rpc import raw
from tests.rpc.raw import Conversation, wait_until
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b
from tests.support.scraping import events
from tests.support.servers import Server


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("workers"), "--workers=2") as running:
        yield running


def workers_of(parent):
    return psutil.Process(parent.process.pid).children()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_every_worker_serves(parent, model_id):
    """The kernel picks a worker for each connection, so connect until each has one."""
    workers, stubs = workers_of(parent), []
    assert len(workers) == 2
    port = int(parent.address.rpartition(":")[2])

    def has_caller(worker):
        return any(c.laddr.port == port and c.raddr for c in worker.net_connections())

    while not (stubs and all(map(has_caller, workers))):
        assert len(stubs) < 60
        stubs.append(parent.stub(("grpc.use_local_subchannel_pool", 1)))
        raw.add(stubs[-1], model_id, B)
    for stub in stubs:
        raw.assert_holds(stub, model_id, np.tile(B, (len(stubs), 1)))


@pytest.mark.parametrize("flags", [(), ("--workers=2",)], ids=["alone", "with workers"])
def test_promise_9_closed_to_a_rival_on_the_port(parent, tmp_path, flags):
    assert "in use" in failed_start(tmp_path / "store", *flags, listen=parent.address)


def test_dead_workers_are_replaced_and_the_port_is_held_meanwhile(parent, model_id):
    with streampca.Client(parent.address, retry_for=60) as pca:
        pca.fit(model_id, B)
        for worker in (dead := workers_of(parent)):
            worker.kill()
        wait_until(lambda: all(map(is_gone, dead)))
        with pytest.raises(OSError, match="in use"):
            socket.create_server(("127.0.0.1", int(parent.address.rpartition(":")[2])))
        assert_is_model_of_b(pca.get_model(model_id))
    wait_until(lambda: parent.log.read_text().count('"event": "serving"') == 4)
    assert_every_worker_serves(parent, f"{model_id}-after")


def test_workers_share_the_port_and_sigterm_drains_them(start_server, store):
    parent = start_server("--workers=2", "--drain-seconds=100", store=store)
    assert_every_worker_serves(parent, "old")
    workers, stub = workers_of(parent), parent.stub()
    with Conversation(stub, "FitStream") as upload:
        upload.send(raw.header("new"))
        upload.send(raw.chunk(B))
        raw.info(stub, "old")  # On the same connection, so the upload has arrived.
        parent.process.send_signal(signal.SIGTERM)
        wait_until(lambda: parent.log.read_text().count("draining") == 2)
        assert parent.process.poll() is None
        upload.send({"commit": {}})
        upload.end()
        assert upload.call.result().model.n_samples == 4
    assert parent.process.wait(30) == 0
    assert all(map(is_gone, workers))
    assert "Traceback" not in parent.log.read_text()


def test_workers_do_not_outlive_a_killed_parent(start_server):
    workers = workers_of(parent := start_server("--workers=2"))
    parent.kill()
    wait_until(lambda: all(map(is_gone, workers)))


def test_a_bad_store_ends_the_parent_too(tmp_path):
    (tmp_path / "streampca.db").write_text("not a database")
    assert "worker 0 did not start" in failed_start(tmp_path, "--workers=2")


def test_workers_hold_their_health_port_alone_too(start_server, tmp_path):
    parent = start_server("--workers=2", "--health-listen=127.0.0.1:0")
    (health,) = {each["address"] for each in events(parent, "serving health")}
    assert "in use" in failed_start(tmp_path / "store", "--workers=2", f"--health-listen={health}")
