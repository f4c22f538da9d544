"""The estimator against scikit-learn's own checks and its own PCA."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import decomposition
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import streampca
from streampca.sklearn import PCA

ATTRIBUTES = (
    *("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"),
    *("mean_", "noise_variance_", "n_components_", "n_samples_", "n_features_in_"),
)


@estimator_checks.parametrize_with_checks(
    [PCA(), PCA(whiten=True, standardize=True, n_components=0.9)]
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # One check skips itself without this.
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
    ],
)
def test_checks_of_names_and_frames(name):
    getattr(estimator_checks, name)("PCA", PCA())


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [None, 0, 2, 0.9, "mle"])
@pytest.mark.parametrize("how", ["fit", "rows", "sparse"])
def test_every_answer_is_scikit_learns(X, n_components, whiten, how):
    ours = PCA(n_components, whiten=whiten)
    if how == "rows":
        for row in X:
            ours.partial_fit([row])
    else:
        ours.fit(sparse.csc_array(X) if how == "sparse" else X)
    theirs = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(X)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    assert_allclose(ours.var_, X.var(axis=0))
    for name in ("transform", "score_samples", "score"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-8, err_msg=name)
    for name in ("get_covariance", "get_precision"):
        assert_allclose(getattr(ours, name)(), getattr(theirs, name)(), atol=1e-8, err_msg=name)
    if n_components != 0:
        scores = theirs.transform(X)
        assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))


@pytest.mark.parametrize("seed", range(12))
def test_mle_picks_scikit_learns_count(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30 + 20 * seed, 12)) * (1 + 4 * rng.random(12) ** 3)
    assert PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


def test_standardizing_answers_in_the_columns_units(X):
    X = X * [1, 10, 100, 1, 1, 0.1]
    ours = PCA(standardize=True).fit(X)
    theirs = make_pipeline(StandardScaler(), decomposition.PCA()).fit(X)
    assert_allclose(ours.transform(X), theirs.transform(X) * (119 / 120) ** 0.5, atol=1e-9)
    assert_allclose(ours.get_covariance(), np.cov(X.T))
    assert_allclose(ours.get_precision(), np.linalg.inv(np.cov(X.T)))
    density = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T))
    assert_allclose(ours.score_samples(X), density.logpdf(X))


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n_components", [2, None])
def test_estimator_and_native_object_answer_as_the_service_does(
    X, client, model_id, whiten, standardize, n_components
):
    new = pd.DataFrame(X, columns=list("abcdef"))
    frame = new.assign(b=3.0, c=new.a + new.d)
    options = {"whiten": whiten, "standardize": standardize, "model_id": model_id}
    ours = PCA(n_components, **options).fit(frame)
    native = client.get_model(model_id).to_sklearn()
    assert type(native).__module__.startswith("sklearn.")
    assert list(native.feature_names_in_) == list("abcdef")
    scores = client.transform(model_id, new).to_numpy()
    for each in (ours, native):
        assert_allclose(each.transform(new), scores, atol=1e-9)
        back = client.inverse_transform(model_id, scores + 1)
        assert_allclose(each.inverse_transform(scores + 1), back, atol=1e-9)


def test_a_model_with_lags_has_no_native_object(X, client, model_id):
    with pytest.raises(streampca.FailedPreconditionError, match="lags=1"):
        client.fit(model_id, X, lags=1).to_sklearn()


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e9), (np.float32, 1e6)])
def test_a_large_offset_costs_no_accuracy(X, dtype, offset):
    X = X.round()
    scores = PCA(3).fit_transform((X + offset).astype(dtype))
    assert_allclose(scores, decomposition.PCA(3).fit_transform(X), atol=1e-5)


def test_components_too_large_for_one_reply(pca):
    X = np.random.default_rng(0).standard_normal((40, 20_000))
    expected = decomposition.PCA(39, svd_solver="full").fit(X).components_
    assert_allclose(pca.decompose(X, n_components=39).components, expected, atol=1e-10)


def test_forgetting_is_the_services(X, client, model_id):
    ours = PCA(2, half_life=20).fit(X[:50]).partial_fit(X[50:])
    expected = client.fit(model_id, X, n_components=2, half_life=20)
    assert_allclose(ours.components_, expected.components)


def test_a_failure_changes_nothing(X):
    ours = PCA(2).fit(X)
    before = ours.transform(X)
    with pytest.raises(ValueError, match="NaN"):
        ours.fit(np.full((5, 3), np.nan))
    with pytest.raises(ValueError, match="infinity"):
        ours.partial_fit(np.vstack([X, X[:1] * np.inf]))
    with pytest.raises(ValueError, match="parameters have changed"):
        ours.set_params(n_components=3).partial_fit(X)
    assert ours.n_samples_seen_ == 120
    assert_array_equal(ours.transform(X), before)


def test_too_few_rows_so_far(X):
    ours = PCA(3).partial_fit(X[:2])
    assert not hasattr(ours, "components_")
    with pytest.raises(NotFittedError, match="at least 3 rows and has 2"):
        ours.transform(X)
    assert ours.partial_fit(X[2:5]).transform(X).shape == (120, 3)
