"""PostgreSQL stops, freezes or drops a connection, and the server recovers without a restart."""

from contextlib import contextmanager

import pytest

import streampca
from tests.support import postgres
from tests.support.data import B
from tests.support.health import await_health
from tests.support.oracles import assert_is_model_of_b
from tests.support.proxy import PostgresProxy
from tests.support.servers import Server


@pytest.fixture(scope="module")
def cluster(has_postgres):
    """One of their own, since these tests stop it."""
    with postgres.Cluster() as running:
        yield running


@pytest.fixture(scope="module")
def server(cluster, tmp_path_factory):
    directory = tmp_path_factory.mktemp("outages")
    with Server(directory, "--log-level=debug", store=cluster.new_database()) as running:
        yield running
    assert cluster.password not in running.log.read_text()


@pytest.fixture
def pca(server):
    with streampca.Client(server.address, retry_for=0, timeout=30) as client:
        yield client


@contextmanager
def crashed(cluster):
    cluster.stop(postgres.IMMEDIATE)
    try:
        yield
    finally:
        cluster.start()


@pytest.mark.parametrize("outage", [crashed, postgres.Cluster.frozen])
def test_calls_and_health_tell_of_an_outage_and_recover(cluster, pca, model_id, outage):
    pca.fit(model_id, B)
    with outage(cluster):
        for call in (pca.partial_fit, pca.transform):
            with pytest.raises(streampca.UnavailableError) as refusal:
                call(model_id, B)
            assert refusal.value.reason == "STORE_UNAVAILABLE"
            assert cluster.password not in str(refusal.value)
        await_health(pca.address, "NOT_SERVING")
    await_health(pca.address, "SERVING")
    pca.partial_fit(model_id, B)
    assert_is_model_of_b(pca.get_model(model_id), copies=2)


def test_a_restart_between_two_calls_fails_neither(cluster, pca, model_id):
    pca.partial_fit(model_id, B)
    cluster.restart()
    pca.partial_fit(model_id, B)
    assert_is_model_of_b(pca.get_model(model_id), copies=2)


def test_a_commit_whose_confirmation_is_lost_counts_once(cluster, start_server):
    with PostgresProxy(cluster.address) as proxy:
        url = cluster.new_database().replace(cluster.address, proxy.address)
        with streampca.Client(start_server(store=url).address) as pca:
            for write in (pca.fit, pca.partial_fit):
                proxy.lose_reply()
                write("m", B)
            assert proxy.cuts == 2
            assert_is_model_of_b(pca.get_model("m"), copies=2)
