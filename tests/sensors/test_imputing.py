"""Imputing converges, on every route and by any batching, to what a plain EM finds."""

import queue
import uuid

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.rpc.raw import call, header, matrix
from tests.sensors.oracles import cut
from tests.sensors.routes import every_route
from tests.support.experiments import mismatch
from tests.support.synthetic import factors, mostly_missing, with_gaps


@pytest.fixture(scope="module")
def pca(address):
    with streampca.Client(address) as client:
        yield client


def plain_em(rows, weights=None):
    """The likeliest mean and covariance, by the textbook's steps until they change nothing."""
    shares = np.ones(len(rows)) if weights is None else weights
    shares = shares / shares.sum()
    mean, covariance = np.nanmean(rows, axis=0), np.diag(np.nanvar(rows, axis=0))
    gaps = np.isnan(rows)
    patterns = [(m, ~m, (gaps == m).all(axis=1)) for m in np.unique(gaps, axis=0) if m.any()]
    for _ in range(20_000):
        filled, unknown = rows - mean, np.zeros_like(covariance)
        for m, o, own in patterns:
            slopes = np.linalg.solve(covariance[o][:, o], covariance[o][:, m])
            filled[np.ix_(own, m)] = filled[own][:, o] @ slopes
            left = covariance[m][:, m] - covariance[m][:, o] @ slopes
            unknown[np.ix_(m, m)] += shares[own].sum() * left
        shift = shares @ filled
        following = (filled.T * shares) @ filled - np.outer(shift, shift) + unknown
        change = mismatch(following, covariance)
        mean, covariance = mean + shift, following
        if change < 1e-8:
            return mean, covariance
    raise AssertionError("the plain EM did not converge")


def covariance_of(pca, model_id):
    """With the divisor of the likeliest estimate."""
    weight = pca.get_model(model_id).total_weight
    return pca.get_covariance(model_id) * (weight - 1) / weight


def in_batches(pca, model_id, rows, size, **options):
    for start in range(0, len(rows), size):
        pca.partial_fit(model_id, rows[start : start + size], missing="impute", **options)


def in_one_call(stub, model_id, rows, size, **options):
    """Each batch is a revision of its own, as with `in_batches`, but takes less time."""
    opening = header(model_id, options={"missing": pb.MISSING_IMPUTE, **options})
    chunks = ({"chunk": {"rows": matrix(rows[i : i + size])}} for i in range(0, len(rows), size))
    assert len(call(stub, "PartialFitStream", opening, *chunks)) > len(rows) / size


WHOLE = factors(5000, 5, 1, 0.2)
SPARSE = mostly_missing(WHOLE)


@pytest.fixture(scope="module")
def likeliest():
    return plain_em(SPARSE)[1]


@settings(max_examples=15, phases=[Phase.generate])
@given(
    seed=st.integers(0, 1000),
    width=st.integers(2, 5),
    noise=st.sampled_from([1, 0.1, 0.01]),
    worst=st.sampled_from([0, 0.5, 0.9]),
    elsewhere=st.sampled_from([0, 0.1]),
    is_weighted=st.booleans(),
    first=st.sampled_from([0, 1, 20, 500]),
)
def test_a_large_batch_gives_what_plain_em_gives(
    pca, seed, width, noise, worst, elsewhere, is_weighted, first
):
    """Even after other batches, while the model still holds their rows."""
    rng, model_id = np.random.default_rng(seed), f"em-{uuid.uuid4().hex}"
    rows = factors(1000, width, 2, noise, seed) * 10.0 ** rng.integers(-2, 3, width)
    rows = mostly_missing(with_gaps(rows, elsewhere, seed + 2), worst)
    weights = rng.uniform(0.5, 2, len(rows)) if is_weighted else np.ones(len(rows))
    for part, own in zip(np.split(rows, [first]), np.split(weights, [first]), strict=True):
        if len(part):
            pca.partial_fit(model_id, part, sample_weight=own, missing="impute")
    mean, covariance = plain_em(rows, weights)
    assert mismatch(covariance_of(pca, model_id), covariance) < 1e-3
    error = pca.get_model(model_id).mean - mean
    assert error @ np.linalg.solve(covariance, error) < 1e-6


def test_a_fit_does_not_depend_on_its_chunks(pca, model_id, likeliest):
    for rows in (SPARSE, iter(cut(SPARSE, *[1] * 50, *[100] * 40))):
        model = pca.fit(model_id, rows, missing="impute", replace=True)
        assert mismatch(covariance_of(pca, model_id), likeliest) < 1e-3
        assert_allclose(model.explained_variance_ratio[:2], [0.97, 0.008], atol=0.002)


@every_route
def test_a_mostly_missing_column_on_every_route(pca, stub, model_id, route, likeliest):
    route(pca, stub, model_id, SPARSE, missing="impute")
    assert mismatch(covariance_of(pca, model_id), likeliest) < 0.05


def test_a_mostly_missing_column_row_by_row(pca, stub, model_id):
    in_one_call(stub, model_id, SPARSE[:520], 1)
    assert mismatch(covariance_of(pca, model_id), plain_em(SPARSE[:520])[1]) < 0.05


@pytest.mark.parametrize("size", [40, 700])
def test_a_mostly_missing_column_in_batches(pca, model_id, size, likeliest):
    """The 500 values of the column leave its own variance uncertain by 6%."""
    in_batches(pca, model_id, SPARSE, size)
    assert mismatch(covariance_of(pca, model_id), likeliest) < 0.05
    assert_allclose(pca.get_covariance(model_id)[1:, 1:], np.cov(WHOLE[:, 1:].T), rtol=1e-10)


@pytest.mark.parametrize("size", [25, 1000])
def test_a_column_that_starts_late(pca, stub, model_id, size):
    rows = WHOLE.copy()
    rows[:4500, 0] = np.nan
    in_one_call(stub, model_id, rows, size)
    assert mismatch(covariance_of(pca, model_id), plain_em(rows)[1]) < 0.1


@pytest.mark.parametrize("n_values", [8, 30])
def test_a_column_with_no_more_values_than_there_are_columns(pca, model_id, n_values):
    """They can be fitted perfectly, so there is no likeliest estimate to compare with."""
    whole = factors(400, 30, 2, 0.2)
    rows = whole.copy()
    rows[n_values:, 0] = np.nan
    pca.fit(model_id, rows, missing="impute")
    assert pca.get_covariance(model_id)[0, 0] == pytest.approx(whole[:, 0].var(), rel=0.25)


def test_a_learning_monitor_converges_too(pca, model_id, likeliest):
    with pca.monitor(model_id, learn=True, missing="impute") as monitor:
        for part in np.split(SPARSE, 100):
            monitor.score(part)
    assert mismatch(covariance_of(pca, model_id), likeliest) < 0.1


def test_revising_earlier_rows_loses_none_of_another_writer(pca, stub, model_id):
    first, other, last = np.split(SPARSE[:300], 3)
    pca.fit(model_id, first, missing="impute")
    requests = queue.SimpleQueue()
    requests.put(pb.PartialFitStreamRequest(**header(model_id)))
    replies = stub.PartialFitStream(iter(requests.get, None), timeout=60)
    next(replies)
    pca.partial_fit(model_id, other)
    requests.put(pb.PartialFitStreamRequest(chunk={"rows": matrix(last)}))
    requests.put(None)
    assert [reply.n_samples for reply in replies] == [300]
    assert_allclose(pca.get_covariance(model_id)[1:, 1:], np.cov(WHOLE[:300, 1:].T), rtol=1e-10)


@pytest.mark.parametrize(
    ("shape", "share", "size"),
    [((60, 400), 0.1, 60), ((30, 100), 0.3, 30), ((40, 100), 0.1, 10), ((60, 400), 0.1, 1)],
)
def test_wide_rows_keep_their_rank(pca, model_id, shape, share, size):
    whole = factors(*shape, 3, 0.1)
    in_batches(pca, model_id, with_gaps(whole, share, 1), size, n_components=0.99)
    model = pca.get_model(model_id)
    variances = np.linalg.svd(whole - whole.mean(axis=0))[1] ** 2 / (len(whole) - 1)
    assert model.n_components == 3
    assert_allclose(model.explained_variance, variances[:3], rtol=0.02)
    noise = pca.get_covariance(model_id).trace() - model.explained_variance.sum()
    assert noise == pytest.approx(variances[3:].sum(), rel=max(0.2, 1.5 * share))


@pytest.mark.parametrize("way", ["fit", "iterator", "stream", "monitor", 3000, 100])
def test_a_dead_sensor_keeps_its_variance_and_returns_quietly(pca, stub, model_id, way):
    whole, fresh = np.split(factors(42_000, 5, 2, 0.1), [22_000])
    rows, options = whole.copy(), {"missing": "impute", "half_life": 200}
    rows[2000:, 0] = np.nan
    if way in ("fit", "iterator"):
        pca.fit(model_id, rows if way == "fit" else iter(np.split(rows, 44)), **options)
    elif way == "stream":
        with pca.stream(model_id, **options) as stream:
            for part in np.split(rows, 440):
                stream.send(part)
    elif way == "monitor":
        with pca.monitor(model_id, learn=True, **options) as monitor:
            for part in np.split(rows, 88):
                monitor.score(part)
    else:
        in_one_call(stub, model_id, rows, way, half_life=200)
    # The weight of 577 rows leaves the most extreme of five variances about 20% off.
    assert mismatch(covariance_of(pca, model_id), np.cov(whole.T)) < 0.3
    assert 0.005 < pca.score(model_id, fresh).alarm.mean() < 0.02
    with pca.monitor(model_id, learn=True) as monitor:
        alarms = [monitor.score(part).alarm for part in cut(fresh[:2000], 1, 1, 3, *[50] * 20)]
    assert 0.003 < np.concatenate(alarms).mean() < 0.02


def test_a_few_values_do_not_overturn_what_was_known_of_a_dead_sensor(pca, model_id):
    whole = factors(30_000, 5, 2, 0.1)
    rows = whole.copy()
    rows[1000:-3, 0] = np.nan
    pca.fit(model_id, rows, missing="impute", half_life=50)
    assert mismatch(covariance_of(pca, model_id), np.cov(whole.T)) < 0.6


def test_a_half_life_weights_the_rows_of_plain_em(pca, model_id):
    rows = mostly_missing(WHOLE[:2000], 0.7)
    pca.fit(model_id, rows, missing="impute", half_life=300)
    weights = 2.0 ** (-np.arange(len(rows))[::-1] / 300)
    assert mismatch(covariance_of(pca, model_id), plain_em(rows, weights)[1]) < 1e-3
