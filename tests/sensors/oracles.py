"""Forgetting, lags, gaps and Score's statistics, in plain NumPy."""

from itertools import pairwise

import numpy as np

from tests.support.oracles import assert_near


def cut(rows, *sizes):
    """Batches of these sizes, and then the rest."""
    return [rows[a:b] for a, b in pairwise([0, *np.cumsum(sizes), len(rows)]) if a < b]


def faded(n_rows, half_life):
    return 0.5 ** (np.arange(n_rows)[::-1] / half_life)


def lagged(rows, lags):
    """[x(t), x(t-1), ...] for each row, with NaN before the first."""
    padded = np.vstack([np.full((lags, rows.shape[1]), np.nan), rows])
    return np.array([padded[t : t + lags + 1][::-1].ravel() for t in range(len(rows))])


def complete(rows):
    return rows[~np.isnan(rows).any(axis=1)]


def with_gaps(rows, share, seed=1):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def conditional_means(rows, mean, covariance):
    filled = rows.copy()
    for row in filled:
        seen = ~np.isnan(row)
        pull = np.linalg.solve(covariance[np.ix_(seen, seen)], row[seen] - mean[seen])
        row[~seen] = mean[~seen] + covariance[np.ix_(~seen, seen)] @ pull
    return filled


def statistics(rows, training, k):
    """T², the squared prediction error, the residual and the distance, with gaps filled in."""
    mean, covariance = training.mean(axis=0), np.cov(training, rowvar=False)
    variances, axes = np.linalg.eigh(covariance)
    squares = ((conditional_means(rows, mean, covariance) - mean) @ axes[:, ::-1]) ** 2
    scaled = squares / variances[::-1]
    parts = scaled[:, :k], squares[:, k:], scaled[:, k:], scaled
    return np.column_stack([part.sum(axis=1) for part in parts])


def statistics_in(*reports):
    return np.vstack([np.column_stack([r.t2, r.spe, r.residual, r.distance]) for r in reports])


def assert_statistics(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-9)


def assert_learned(pca, model_id, rows, weights=None):
    """The model has exactly these rows, with these weights counted as repeats."""
    weights = np.ones(len(rows)) if weights is None else weights
    mean = weights @ rows / weights.sum()
    covariance = (rows - mean).T * weights @ (rows - mean) / (weights.sum() - 1)
    model = pca.get_model(model_id)
    assert model.n_samples == len(rows)
    assert_near(model.total_weight, weights.sum())
    assert_near(model.mean, mean)
    assert_near(pca.get_covariance(model_id), covariance)
    assert_near(
        model.explained_variance, np.linalg.eigvalsh(covariance)[::-1][: model.n_components]
    )
