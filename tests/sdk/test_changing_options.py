"""Rows are learned by the model's own options, even if those are settled while the rows wait."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streampca
from streampca._client.calls import stream as stream_state
from tests.support.clients import connect
from tests.support.data import B, correlated
from tests.support.oracles import assert_near
from tests.support.proxy import Proxy

# Enough rows for the SDK to send their moments.
X = correlated(6000, 3)
OPTIONS = {
    "half-life": {"half_life": 500},
    "lags": {"lags": 2},
    "skip": {"missing": "skip"},
    "impute": {"missing": "impute"},
}


@pytest.fixture(autouse=True)
def no_background_delivery(monkeypatch):
    monkeypatch.setattr(stream_state, "_SHORTEST_LINGER", 1000)
    monkeypatch.setattr(stream_state, "_LONGEST_LINGER", 1000)


def assert_has(pca, model_id, *series, half_life=np.inf, lags=0, missing=None):
    """Against NumPy, for series that were learned one after another."""
    rows = np.vstack(
        [np.hstack([s[lags - k : len(s) - k] for k in range(lags + 1)]) for s in series]
    )
    rows = rows[~np.isnan(rows).any(axis=1)]
    assert_weighted(pca, model_id, rows, 0.5 ** (np.arange(len(rows))[::-1] / half_life))


def assert_weighted(pca, model_id, rows, weights):
    assert pca.get_model_info(model_id).n_samples == len(rows)
    scatter = np.cov(rows.T, aweights=weights, ddof=0) * weights.sum()
    assert_near(pca.get_covariance(model_id), scatter / (weights.sum() - 1), 1e-9)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("when", ["before", "after opening", "after sending"])
def test_a_stream_to_a_model_that_another_caller_makes(pca, model_id, options, when):
    def create(now):
        if now == when:
            pca.fit(model_id, X[:50], **options)

    create("before")
    stream = pca.stream(model_id)
    stream.flush()
    create("after opening")
    stream.send(X[50:3000])
    create("after sending")
    stream.flush()
    stream.send(X[3000:])
    stream.close()
    assert_has(pca, model_id, X[:50], X[50:], **options)


@pytest.mark.parametrize("n_batches", [1, 4])
@pytest.mark.parametrize("options", [{"half_life": 9000}, {"lags": 1}], ids=["half-life", "lags"])
@pytest.mark.parametrize("is_reachable", [True, False])
def test_more_rows_than_a_stream_holds_in_memory(
    client_kind, pca, address, model_id, options, n_batches, is_reachable
):
    rows = correlated(60_000, 3)
    with (
        Proxy(address) as proxy,
        connect(client_kind, proxy.address) as sender,
        sender.stream(model_id) as stream,
    ):
        pca.fit(model_id, X[:50], **options)
        if not is_reachable:
            proxy.cut_upload(after_bytes=0)
        for batch in np.split(rows, n_batches):
            stream.send(batch)
        assert proxy.cuts == (not is_reachable)
    assert_has(pca, model_id, X[:50], rows, **options)


def test_a_large_first_batch_settles_the_options_unless_it_is_refused(pca, model_id):
    rows = correlated(40_000, 3)
    with pca.stream(model_id) as stream:
        with pytest.raises(streampca.InvalidArgumentError, match="nan"):
            stream.send(rows[:, :2] * np.nan)
        stream.send(rows)
        with pytest.raises(streampca.FailedPreconditionError, match="half_life"):
            pca.partial_fit(model_id, X[:50], half_life=500)
    assert_has(pca, model_id, rows)


@pytest.mark.parametrize("asked", [{}, {"missing": "skip"}])
def test_gaps_go_by_the_policy_and_lags_of_a_model_made_later(pca, model_id, asked):
    rows = X.copy()
    rows[100::7, 1] = np.nan
    with pca.stream(model_id, **asked) as stream:
        pca.fit(model_id, X[:50], missing="skip", lags=1)
        stream.send(rows)
    assert_has(pca, model_id, X[:50], rows, lags=1)


def test_a_stream_that_was_not_entered_refuses_other_columns_at_send(pca, model_id):
    pca.fit(model_id, B)
    stream = pca.stream(model_id)
    with pytest.raises(streampca.InvalidArgumentError, match="3 columns"):
        stream.send(X)
    stream.close()


def test_a_stream_follows_a_change_of_half_life(pca, model_id):
    with pca.stream(model_id) as stream:
        stream.send(X[:100])
        stream.flush()
        pca.merge(model_id, [model_id], half_life=2000, replace=True)
        stream.send(X[100:])
    ages = np.minimum(np.arange(len(X))[::-1], len(X) - 100)
    assert_weighted(pca, model_id, X, 0.5 ** (ages / 2000))


def test_a_stream_makes_a_deleted_model_anew_with_its_own_options(pca, model_id):
    pca.fit(model_id, X[:50], half_life=500)
    with pca.stream(model_id) as stream:
        stream.send(X)
        pca.delete_model(model_id)
    assert_has(pca, model_id, X)


def test_rows_that_a_stream_has_already_summed_keep_their_weights(pca, model_id, caplog):
    rows = correlated(40_000, 3)
    pca.fit(model_id, X)
    with pca.stream(model_id) as stream:
        stream.send(rows)
        pca.merge(model_id, [model_id], half_life=40_000, replace=True)
    weights = np.repeat([0.5, 1], [len(X), len(rows)])
    assert_weighted(pca, model_id, np.vstack([X, rows]), weights)
    assert "40,000 rows of a stream keep the weights" in caplog.text


def test_partial_fit_sums_its_rows_again_for_a_model_made_meanwhile(address, model_id):
    with streampca.Client(address) as other, Proxy(address) as proxy:

        def make_anew():
            other.delete_model(model_id)
            other.fit(model_id, X[:50], half_life=500)

        # The first reply tells that there is no model. The second is the write's.
        proxy.lose_reply(after=1, meanwhile=make_anew)
        with streampca.Client(proxy.address, retry_for=20) as pca:
            pca.partial_fit(model_id, X[50:])
        assert_has(other, model_id, X, half_life=500)


def test_none_lifts_the_limits_in_a_merge(pca, model_id):
    pca.fit(model_id, X, n_components=1, half_life=100, whiten=True)
    options = pca.merge(model_id, [model_id], n_components=None, replace=True).options
    assert (options.n_components, options.half_life) == ("all", 100)
    model = pca.merge(model_id, [model_id], half_life=None, replace=True)
    assert (model.n_components, model.options.half_life, model.options.whiten) == (3, np.inf, True)


def test_a_self_merge_goes_on_with_each_series(pca, model_id):
    pca.fit(model_id, X[:50], lags=2)
    pca.merge(model_id, [model_id], n_components=2, replace=True)
    pca.partial_fit(model_id, X[50:100])
    assert_has(pca, model_id, X[:100], lags=2)


def test_options_change_while_a_writer_loops(replicas, model_id):
    rows, other = correlated(300, 256), f"{model_id}-other"
    has_merged, written = threading.Event(), [rows]
    with (
        streampca.Client(replicas[0].address, retry_for=0) as pca,
        streampca.Client(replicas[1].address, retry_for=0) as writer,
        ThreadPoolExecutor(1) as pool,
    ):

        def write():
            while not has_merged.is_set():
                written.append(rows[:20] + len(written) % 5)
                writer.partial_fit(model_id, written[-1])

        pca.fit(model_id, rows, n_components=2)
        pca.fit(other, rows * 2, n_components=2)
        writing = pool.submit(write)
        try:
            for count, more in [(3, []), (4, [other]), (5, [])]:
                merged = pca.merge(model_id, [*more, model_id], n_components=count, replace=True)
                assert merged.n_components == pca.get_model(model_id).n_components == count
        finally:
            has_merged.set()
        writing.result()
        assert_has(pca, model_id, *written, rows * 2)
