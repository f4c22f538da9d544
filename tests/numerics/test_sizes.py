"""Inputs, replies and models that are larger than one message, or too wide for a d × d matrix."""

import numpy as np
import pytest

import streampca
from tests.support.data import correlated
from tests.support.oracles import assert_near, assert_same_model, full_svd


@pytest.fixture(scope="module")
def client(address):
    """One client only, where the time goes to arithmetic that both kinds share."""
    with streampca.Client(address) as connected:
        yield connected


def planted(n_rows, n_columns, rank):
    """Rows built from known variances and axes, which need no oracle."""
    rng = np.random.default_rng(3)
    scores = rng.normal(size=(n_rows, rank))
    scores = np.linalg.qr(scores - scores.mean(axis=0)).Q
    axes = np.linalg.qr(rng.normal(size=(n_columns, rank))).Q.T
    variances = np.geomspace(100, 0.01, rank)
    return (scores * np.sqrt(variances * (n_rows - 1))) @ axes + 5, variances, axes


def test_ten_thousand_rows_go_up_and_come_back(learn, pca, model_id):
    X = correlated(10_000, 64)
    expected = full_svd(X, n_components=2)
    assert_same_model(learn(X, n_components=2), expected)
    scores = pca.transform(model_id, X)
    assert_near(scores, expected.transform(X))
    assert_near(pca.inverse_transform(model_id, scores), expected.inverse_transform(scores))


def test_a_1024_by_1024_model_is_fetched(pca, model_id):
    X = np.random.default_rng(4).normal(size=(1100, 1024))
    pca.partial_fit(model_id, X)
    model, covariance = pca.get_model(model_id), np.cov(X.T)
    assert model.components.shape == (1024, 1024)
    assert_near(model.components.T * model.explained_variance @ model.components, covariance)
    assert_near(pca.get_covariance(model_id), covariance)


def test_two_rows_of_70_000_columns(learn, pca, model_id):
    X = np.random.default_rng(5).normal(size=(2, 70_000))
    distance = np.linalg.norm(X[0] - X[1])
    assert_near(learn(X).explained_variance, [distance**2 / 2, 0])
    scores = pca.transform(model_id, X)
    assert_near(np.abs(scores), [[distance / 2, 0]] * 2)
    assert_near(pca.inverse_transform(model_id, scores), X)


@pytest.mark.parametrize("shape", [(500, 20_000), (30, 100_000)], ids=str)
def test_a_wide_fit_is_exact(client, model_id, shape):
    X, variances, axes = planted(*shape, rank=25)
    model = client.fit(model_id, X, n_components=5)
    assert model.rank == 25
    assert_near(model.explained_variance, variances[:5])
    assert_near(np.abs(model.components @ axes.T), np.eye(5, 25))
    assert model.noise_variance == pytest.approx(variances[5:].sum() / (len(X) - 5))
    client.delete_model(model_id)


def test_streaming_at_8192_columns(pca, model_id):
    X, variances, axes = planted(120, 8192, rank=10)
    with pca.stream(model_id, n_components=3) as stream:
        for batch in np.split(X, [1, 2, 50]):
            stream.send(batch)
            stream.flush()
    model = pca.get_model(model_id)
    assert_near(model.explained_variance, variances[:3])
    assert_near(np.abs(model.components @ axes.T), np.eye(3, 10))


@pytest.mark.parametrize(
    ("shape", "error", "limit"),
    [
        ((2, 131_073), streampca.InvalidArgumentError, "131,072"),
        ((70_000, 70_000), streampca.ResourceExhaustedError, "1 GiB"),
    ],
)
def test_what_is_past_a_limit_is_refused_without_allocating(pca, model_id, shape, error, limit):
    with pytest.raises(error, match=limit):
        pca.fit(model_id, np.broadcast_to(1.0, shape))
