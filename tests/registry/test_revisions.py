"""Promises 5 to 7, with readers and writers racing on two servers that share a store."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose

import streampca
from tests.rpc import raw
from tests.rpc.raw import add, assert_holds, call, fit, get, header, matrix, refused
from tests.support.clients import connect
from tests.support.data import B, correlated
from tests.support.proxy import Proxy
from tests.support.servers import Server


@pytest.fixture(scope="module")
def twin(server, tmp_path_factory):
    """A second server on the shared one's store, with a cache that holds about one entry."""
    running = Server(tmp_path_factory.mktemp("twin"), "--cache-size=3000", store=server.store)
    yield running
    assert running.stop() == 0
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def stubs(stub, twin):
    return stub, twin.stub()


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def test_promise_5_fresh_on_either_server(stubs, model_id):
    rows = correlated(60, 3)
    for step in range(1, 21):
        done = add(stubs[step % 2], model_id, rows[3 * step - 3 : 3 * step])
        assert get(stubs[1 - step % 2], model_id).revision == done.revision
        assert_holds(stubs[1 - step % 2], model_id, rows[: 3 * step])
    call(stubs[0], "DeleteModel", model_id=model_id)
    with refused("NOT_FOUND", "MODEL_NOT_FOUND"):
        get(stubs[1], model_id)


def test_promise_5_fresh_while_eight_writers_race(stubs, model_id):
    def write_and_read(writer, reader):
        for _ in range(10):
            done = add(writer, model_id, B)
            there = call(reader, "Transform", model_id=model_id, rows=matrix(B))
            assert there.revision >= done.revision
            assert_allclose(raw.array(there.scores), raw.B_SCORES, atol=1e-10)
            assert get(writer, model_id, revision=there.revision).n_samples == 4 * there.revision

    together(*(lambda i=i: write_and_read(stubs[i % 2], stubs[i // 4]) for i in range(8)))
    model = get(stubs[0], model_id)
    assert (model.revision, model.n_samples) == (80, 320)
    assert_allclose(model.explained_variance, [16000 / 319, 4000 / 319])


def test_promise_5_fresh_within_the_staleness_asked_for(pca, model_id):
    pca.partial_fit(model_id, B)
    assert pca.get_model(model_id, max_staleness=1000).revision == 1
    pca.partial_fit(model_id, B)
    assert pca.transform(model_id, B, max_staleness=1000).revision == 1
    time.sleep(0.1)
    assert pca.get_model(model_id, max_staleness=0.05).revision == 2
    pca.delete_model(model_id)
    with pytest.raises(streampca.NotFoundError):
        pca.get_model(model_id, max_staleness=1000)
    pca.partial_fit(model_id, B)
    assert pca.get_model(model_id, max_staleness=1000).revision == 3


def test_promise_3_once_when_the_retry_goes_to_the_other_server(
    client_kind, server, twin, model_id
):
    with Proxy(server.address) as proxy, connect(client_kind, proxy.address) as pca:
        proxy.lose_reply(meanwhile=lambda: setattr(proxy, "target", twin.address))
        pca.partial_fit(model_id, B)
        assert proxy.target == twin.address
    assert_holds(twin.stub(), model_id, B)


def test_promise_6_reversible_numbers_never_repeat(stubs, model_id):
    one, other = stubs
    revisions = [fit(one, model_id, B).revision, add(other, model_id, B).revision]
    assert call(one, "TagRevision", model_id=model_id, tag="t").revision == 2
    assert call(other, "DeleteModel", model_id=model_id).revision == 2
    revisions.append(add(other, model_id, 2 * B).revision)
    assert_holds(one, model_id, 2 * B)
    assert not raw.info(one, model_id).tags
    call(one, "DeleteModel", model_id=model_id)
    revisions.append(fit(one, model_id, B).revision)
    assert revisions == [1, 2, 3, 4]
    for gone in (1, 2, 3):
        with refused("NOT_FOUND", "REVISION_NOT_FOUND"):
            call(one, "InverseTransform", model_id=model_id, revision=gone, scores=matrix(B))


def test_promise_6_reversible_the_inverse_never_guesses(pca, stubs, model_id):
    pca.partial_fit(model_id, B)
    scores = pca.transform(model_id, B)
    bare = {"model_id": model_id, "scores": matrix(scores)}
    pca.partial_fit(model_id, correlated(9, 2))
    assert_allclose(raw.array(call(stubs[1], "InverseTransform", **bare).rows), B)

    pca.transform(model_id, B)
    with refused("FAILED_PRECONDITION", "REVISION_REQUIRED"):
        call(stubs[1], "InverseTransform", **bare)
    with refused("FAILED_PRECONDITION", "REVISION_REQUIRED"):
        call(stubs[1], "InverseTransformStream", header(model_id))
    assert call(stubs[1], "InverseTransform", **bare, tag="latest").revision == 2
    assert_allclose(pca.inverse_transform(model_id, scores), B)


def test_promise_7_steady_signs_across_servers_and_restarts(stubs, twin, model_id):
    first, second = np.array([[10, -9], [-10, 9]]), np.array([[9, -11], [-9, 11]])

    def score(stub):
        return call(stub, "Transform", model_id=model_id, rows=matrix([[10, -10]], "list"))

    fit(stubs[0], model_id, first)
    assert score(stubs[0]).scores.values[0] == pytest.approx(14.1, abs=0.1)
    add(stubs[0], model_id, second)
    twin.restart()
    assert score(twin.stub()).scores.values[0] == pytest.approx(14.1, abs=0.1)
    assert score(stubs[0]) == score(stubs[1])
    # A Fit on the same rows points the other way, so the sign above was remembered.
    fit(stubs[1], model_id, np.vstack([first, second]), replace=True)
    assert score(stubs[0]).scores.values[0] == pytest.approx(-14.1, abs=0.1)


def test_promise_8_no_silent_overwrite_when_fits_race(server, twin, model_id):
    def attempt(scale):
        address = (server, twin)[scale % 2].address
        with streampca.Client(address) as pca, suppress(streampca.AlreadyExistsError):
            pca.fit(model_id, scale * B)
            return scale

    (winner,) = filter(None, together(*(lambda s=s: attempt(s) for s in range(1, 13))))
    assert_holds(server.stub(), model_id, winner * B)


def test_merging_into_a_busy_model_loses_no_rows(pca, stubs, model_id):
    rows = correlated(300, 3)
    add(stubs[1], model_id, rows[:3])

    def merge():
        for _ in range(40):
            pca.merge(model_id, [model_id], replace=True)

    together(merge, lambda: [add(stubs[1], model_id, part) for part in np.split(rows[3:], 99)])
    assert_holds(stubs[0], model_id, rows)


def test_every_kind_of_call_races_without_an_unexpected_error(server, twin, model_id):
    jobs = [
        lambda pca: pca.partial_fit(model_id, B),
        lambda pca: pca.fit(model_id, B, replace=True),
        lambda pca: pca.delete_model(model_id),
        lambda pca: pca.tag(model_id, "t"),
        lambda pca: pca.delete_tag(model_id, "t"),
        lambda pca: pca.get_covariance(model_id, tag="t"),
        lambda pca: assert_allclose(pca.transform(model_id, B), raw.B_SCORES, atol=1e-10),
    ]

    def run(seed):
        with streampca.Client((server, twin)[seed % 2].address) as pca:
            for index in np.random.default_rng(seed).integers(len(jobs), size=100):
                with suppress(streampca.NotFoundError):
                    jobs[index](pca)

    together(*(lambda seed=seed: run(seed) for seed in range(6)))


def test_a_tiny_cache_gives_the_same_answers(stubs, model_id):
    rows = correlated(100, 30)
    for part in np.split(rows, 10):
        for index, stub in enumerate(stubs):
            add(stub, f"{model_id}-{index}", part)
        roomy, tiny = (get(stub, f"{model_id}-{index}") for index, stub in enumerate(stubs))
        assert_allclose(tiny.explained_variance, roomy.explained_variance, atol=1e-10)
        kept = slice(roomy.rank)
        assert_allclose(*(raw.array(m.components)[kept] for m in (tiny, roomy)), atol=1e-7)
    assert_holds(stubs[1], f"{model_id}-1", rows)
