"""Imputing, against the conditional mean and against filling with the mean."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from tests.support.data import correlated
from tests.support.experiments import gap_angles
from tests.support.synthetic import process, with_gaps


def conditional_means(training, rows):
    mean, covariance, filled = training.mean(axis=0), np.cov(training.T), rows.copy()
    for row in filled:
        lost, seen = np.isnan(row), ~np.isnan(row)
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, lost)])
        row[lost] = mean[lost] + (row[seen] - mean[seen]) @ slopes
    return filled


def test_gaps_are_filled_with_the_conditional_mean(pca, model_id):
    training, fresh = np.split(correlated(1100, 6), [1000])
    gappy = with_gaps(fresh, 0.3, 0)
    gappy[0] = np.nan
    filled = conditional_means(training, gappy)
    pca.fit(model_id, training, n_components=3, missing="impute")
    assert_allclose(pca.transform(model_id, gappy), pca.transform(model_id, filled), atol=1e-4)
    got, expected = pca.score(model_id, gappy), pca.score(model_id, filled)
    for name in ("t2", "spe", "residual", "distance"):
        assert_allclose(getattr(got, name), getattr(expected, name), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_imputing_comes_closer_to_the_truth_than_mean_filling(client, seed):
    complete, imputed, mean_filled = gap_angles(client, seed)
    assert imputed < min(1.2 * complete, mean_filled / 2)


def test_imputing_batch_by_batch_recovers_the_variances_too(client, model_id):
    rows = correlated(4000, 8)
    for batch in np.split(with_gaps(rows, 0.1, 0), 40):
        client.partial_fit(model_id, batch, missing="impute")
    model = client.get_model(model_id)
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    assert_allclose(model.explained_variance, variances[::-1], rtol=0.1)
    assert np.degrees(subspace_angles(model.components[:3].T, axes[:, -3:])[0]) < 0.5


def test_a_model_trained_with_gaps_keeps_to_the_rate(fitted):
    draw = process(10, 0)
    score = fitted(with_gaps(draw(3000), 0.1, 0), missing="impute")
    assert 0.005 < score(draw(30_000)).alarm.mean() < 0.015
    assert 0.002 < score(with_gaps(draw(30_000), 0.1, 1)).alarm.mean() < 0.01
