"""A client with several addresses, blocking and asyncio."""

import numpy as np
import pytest

import streampca
from tests.rpc.raw import wait_until
from tests.sensors.oracles import assert_learned, cut, lagged
from tests.support.clients import connect
from tests.support.data import B, correlated
from tests.support.oracles import assert_is_model_of_b
from tests.support.proxy import Proxy

ROWS = correlated(60, 4)


@pytest.fixture
def proxies(replicas):
    with Proxy(replicas[0].address) as first, Proxy(replicas[1].address) as second:
        yield first, second


@pytest.fixture
def pca(client_kind, proxies):
    with connect(client_kind, [proxy.address for proxy in proxies]) as client:
        yield client


@pytest.fixture
def lose_next_reply(proxies):
    """The replica that takes the next call commits it, and is then out of reach for good."""

    def arm():
        def vanish(lost, spared):
            spared.pass_replies()
            lost.close()

        first, second = proxies
        first.lose_reply(meanwhile=lambda: vanish(first, second))
        second.lose_reply(meanwhile=lambda: vanish(second, first))

    yield arm
    assert sum(proxy.cuts for proxy in proxies) == 1


def test_calls_take_turns(pca, proxies, model_id):
    for _ in range(3):
        pca.partial_fit(model_id, B)
        pca.get_model_info(model_id)
    assert [proxy.replies for proxy in proxies] == [3, 3]


def test_a_dead_replica_costs_no_call_and_gets_its_turns_back(
    client_kind, replicas, proxies, model_id
):
    with Proxy(replicas[0].address) as gone:
        proxies[0].target = gone.address
    addresses = ",".join(proxy.address for proxy in proxies)
    with connect(client_kind, addresses, retry_for=0) as pca:
        for _ in range(8):
            pca.partial_fit(model_id, B)
        assert proxies[0].replies == 0
        proxies[0].target = replicas[0].address
        wait_until(lambda: pca.get_model_info(model_id) and proxies[0].replies)
        assert_is_model_of_b(pca.get_model(model_id), copies=8)


def test_with_every_replica_gone_a_call_is_unavailable(client_kind, proxies):
    for proxy in proxies:
        proxy.close()
    with (
        connect(client_kind, [proxy.address for proxy in proxies], retry_for=0.1) as pca,
        pytest.raises(streampca.UnavailableError, match=r"127\.0\.0\.1"),
    ):
        pca.get_model("m")


@pytest.mark.parametrize("n_before", [0, 10], ids=["first call", "one of many"])
def test_a_write_whose_reply_is_lost_is_retried_on_the_other_and_counts_once(
    pca, lose_next_reply, model_id, n_before
):
    for _ in range(n_before):
        pca.partial_fit(model_id, B)
    lose_next_reply()
    assert pca.partial_fit(model_id, B).revision == n_before + 1
    assert_is_model_of_b(pca.get_model(model_id), copies=n_before + 1)


def test_a_fit_whose_reply_is_lost_is_no_conflict_on_the_other(pca, lose_next_reply, model_id):
    lose_next_reply()
    assert_is_model_of_b(pca.fit(model_id, B))


@pytest.mark.parametrize("lags", [0, 2])
def test_an_open_stream_resumes_on_the_other(pca, lose_next_reply, model_id, lags):
    with pca.stream(model_id, lags=lags) as stream:
        for index, part in enumerate(cut(ROWS, 10, 1, 20)):
            if index == 1:
                lose_next_reply()
            stream.send(part)
            stream.flush()
    assert_learned(pca, model_id, lagged(ROWS, lags)[lags:])


def test_an_open_monitor_resumes_on_the_other(pca, lose_next_reply, model_id):
    training = correlated(40, 4, seed=1)
    pca.fit(model_id, training, lags=2)
    with pca.monitor(model_id, learn=True, series="") as monitor:
        for index, part in enumerate(cut(ROWS[:20], 5, 1, 1)):
            if index == 1:
                lose_next_reply()
            assert np.isfinite(monitor.score(part).distance).all()
    assert_learned(pca, model_id, lagged(np.vstack([training, ROWS[:20]]), 2)[2:])


def test_a_stream_rides_out_the_kill_of_a_replica(client_kind, start_server, replicas, model_id):
    doomed, rows = start_server(store=replicas[0].store), correlated(400, 4)
    with connect(client_kind, [doomed.address, replicas[0].address]) as pca:
        with pca.stream(model_id) as stream:
            for index, part in enumerate(np.split(rows, 20)):
                stream.send(part)
                if index == 10:
                    doomed.kill()
                stream.flush()
        assert_learned(pca, model_id, rows)
