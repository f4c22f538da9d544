"""Answers worked out independently of streampca, and ways to compare a model with them."""

from types import SimpleNamespace

import mpmath
import numpy as np
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA


def full_svd(X, weights=None, *, n_components=None, whiten=False, standardize=False):
    """scikit-learn's exact PCA in float64, with each row repeated as often as it weighs."""
    X = np.asarray(X, np.float64)
    rows = X if weights is None else np.repeat(X, weights, axis=0)
    mean = rows.mean(axis=0)
    scale = rows.std(axis=0, ddof=1) if standardize else np.ones(X.shape[1])
    fitted = PCA(n_components, whiten=whiten, svd_solver="full").fit((rows - mean) / scale)
    return SimpleNamespace(
        mean=mean,
        scale=scale,
        components=fitted.components_,
        explained_variance=fitted.explained_variance_,
        explained_variance_ratio=fitted.explained_variance_ratio_,
        singular_values=fitted.singular_values_,
        noise_variance=fitted.noise_variance_,
        transform=lambda rows: fitted.transform((rows - mean) / scale),
        inverse_transform=lambda scores: fitted.inverse_transform(scores) * scale + mean,
    )


def precise_variances(X, weights=None, *, standardize=False):
    """The variances that need not be zero, largest first, in 60-digit arithmetic."""
    n_rows, n_columns = X.shape
    with mpmath.workdps(60):
        rows = np.vectorize(mpmath.mpf)(X)
        each = np.vectorize(mpmath.mpf)(np.ones(n_rows) if weights is None else 1.0 * weights)
        centred = (rows - each @ rows / each.sum()) * (each / (each.sum() - 1))[:, None] ** 0.5
        if standardize:
            centred /= (centred**2).sum(axis=0) ** 0.5
        vectors = (centred.T if n_rows > n_columns else centred).tolist()
        products = mpmath.matrix([[mpmath.fdot(a, b) for a in vectors] for b in vectors])
        values = [float(v) for v in mpmath.eigsy(products, eigvals_only=True)]
    return np.sort(values)[::-1][: min(n_rows - 1, n_columns)]


def assert_near(got, expected, tolerance=1e-10):
    """Equal in shape, and in value to a share of the largest expected entry."""
    assert np.shape(got) == np.shape(expected)
    assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


def assert_same_model(model, expected):
    """Equal up to rounding and the signs of the components that have any variance."""
    for name in ("mean", "scale", "explained_variance", "explained_variance_ratio"):
        assert_near(getattr(model, name), getattr(expected, name))
    assert_near(model.singular_values, expected.singular_values)
    ours, theirs = model.components[: model.rank], expected.components[: model.rank]
    assert_near(ours * np.sign((ours * theirs).sum(axis=1, keepdims=True)), theirs, 1e-8)
    assert_near(model.components @ model.components.T, np.eye(model.n_components))


def assert_is_model_of_b(model, copies=1):
    """The closed form for B stacked `copies` times."""
    assert model.n_samples == 4 * copies
    assert_near(model.explained_variance, np.array([200, 50]) * copies / (4 * copies - 1), 1e-13)
    assert_near(np.abs(model.components @ [[0.6, 0.8], [0.8, -0.6]]), np.eye(2), 1e-13)
