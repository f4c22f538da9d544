"""Every shape and option against scikit-learn's full SVD, and mixed units against mpmath."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.data import correlated
from tests.support.oracles import assert_near, assert_same_model, full_svd, precise_variances

SHAPES = {"tall": (40, 7), "barely tall": (8, 7), "square": (7, 7), "wide": (7, 30)}


def whole_numbers(shape, rank):
    """Rows whose rank is exact in every dtype."""
    rng = np.random.default_rng(1)
    mixed = rng.integers(-30, 30, (shape[0], rank)) @ rng.integers(1, 30, (rank, shape[1]))
    return mixed + rng.integers(-999, 999, shape[1])


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rank", [3, 30], ids=["rank 3", "full rank"])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_grid(pca, model_id, shape, rank, dtype, weighted):
    X = whole_numbers(shape, rank).astype(dtype)
    weights = np.arange(len(X)) % 3 + 1 if weighted else None
    rank = min(rank, shape[0] - 1, shape[1])
    tolerance = 1e-9 if dtype is np.float64 else 1e-6
    for wanted, whiten, standardize in np.ndindex(3, 2, 2):
        options = {"whiten": bool(whiten), "standardize": bool(standardize)}
        n_components = (2, 0.995, None)[wanted]
        model = pca.fit(
            model_id, X, sample_weight=weights, n_components=n_components, replace=True, **options
        )
        expected = full_svd(X, weights, n_components=n_components or min(shape), **options)
        assert model.rank == rank
        assert_same_model(model, expected)
        discarded = full_svd(X, weights, **options).explained_variance[: min(shape)]
        discarded = discarded[model.n_components :]
        assert model.noise_variance == pytest.approx(discarded.sum() / max(1, len(discarded)))

        scores, expected_scores = pca.transform(model_id, X), expected.transform(X)
        assert scores.dtype == dtype
        # Without variance a direction is arbitrary, so the oracle's scores along it are noise.
        expected_scores[:, rank:] = 0
        assert_near(scores, expected_scores, tolerance)
        restored = pca.inverse_transform(model_id, scores)
        assert_near(restored, expected.inverse_transform(expected_scores), tolerance)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_weighted_batches_and_their_covariance(learn, pca, model_id, shape, standardize):
    X, weights = correlated(*shape), np.arange(shape[0]) % 3 + 1
    options = {"n_components": 3, "standardize": standardize}
    assert_same_model(learn(X, weights, **options), full_svd(X, weights, **options))
    assert_near(pca.get_covariance(model_id), np.cov(X.T, fweights=weights))


@pytest.mark.parametrize("standardize", [False, True])
def test_partial_fit_carries_a_wide_fit_on_until_it_is_tall(pca, model_id, standardize):
    X = correlated(12, 7)
    pca.fit(model_id, X[:3], standardize=standardize)
    for count in range(4, 13):
        pca.partial_fit(model_id, X[count - 1])
        assert_same_model(pca.get_model(model_id), full_svd(X[:count], standardize=standardize))


def test_a_repeated_and_a_summed_column_add_no_rank(learn, pca, model_id):
    X = correlated(5000, 4) * [1e4, 1, 1e-4, 1]
    X = np.c_[X, X[:, 2], X[:, 1] + X[:, 3]]
    assert learn(X, whiten=True).rank == 4
    assert_near(np.cov(pca.transform(model_id, X).T), np.diag([1.0, 1, 1, 1, 0, 0]), 1e-8)


@cache
def graded(n_rows, n_columns):
    """Correlated columns in units from 1e5 down to 1e-7, in no order, and their variances."""
    rng = np.random.default_rng(2)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) + 3
    X *= rng.permutation(np.geomspace(1e5, 1e-7, n_columns))
    return X, precise_variances(X)


@pytest.mark.parametrize("shape", [(200, 7), (12, 12), (12, 14), (20, 60), (150, 64)], ids=str)
@pytest.mark.parametrize("kept", ["all", "half"])
def test_mixed_units_cost_no_accuracy(learn, shape, kept):
    X, variances = graded(*shape)
    count = len(variances) // 2 if kept == "half" else len(variances)
    model = learn(X, n_components=count)
    assert model.rank == len(variances)
    assert_allclose(model.explained_variance, variances[:count], rtol=1e-10)
    noise = variances[count:].sum() / max(1, min(shape) - count)
    assert_allclose(model.noise_variance, noise, rtol=1e-10)


@pytest.mark.parametrize("shape", [(150, 64), (12, 14)], ids=str)
def test_mixed_units_whiten_to_the_identity(learn, pca, model_id, shape):
    X, variances = graded(*shape)
    learn(X, n_components=len(variances), whiten=True)
    assert_near(np.cov(pca.transform(model_id, X).T), np.eye(len(variances)), 1e-9)
