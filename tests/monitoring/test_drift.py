"""Drift from a tagged revision, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import mahalanobis

from tests.support.data import correlated


@pytest.mark.parametrize("half_life", [None, 150])
def test_drift_matches_scipy(pca, model_id, half_life):
    rows = np.vstack([correlated(400, 5), correlated(300, 5, seed=1)])
    pca.partial_fit(model_id, rows[:400], n_components=2, half_life=half_life)
    pca.tag(model_id, "commissioned")
    pca.partial_fit(model_id, rows[400:])
    drift = pca.get_drift(model_id, tag="commissioned")

    def moments(part):
        weights = 0.5 ** (np.arange(len(part))[::-1] / (half_life or np.inf))
        scatter = np.cov(part.T, aweights=weights, ddof=0) * weights.sum()
        return np.average(part, axis=0, weights=weights), scatter / (weights.sum() - 1)

    (old_mean, old), (new_mean, new) = moments(rows[:400]), moments(rows)
    assert_allclose(drift.angles, subspace_angles(eigh(old)[1][:, -2:], eigh(new)[1][:, -2:]))
    assert_allclose(drift.mean_distance, mahalanobis(new_mean, old_mean, np.linalg.inv(old)))
    assert_allclose(drift.mean_shift, (new_mean - old_mean) / np.sqrt(old.diagonal()))
    assert_allclose(drift.variance_ratios, eigh(new, old, eigvals_only=True)[::-1])


def test_a_model_has_not_drifted_from_itself(client, model_id):
    model = client.fit(model_id, correlated(100, 4), n_components=2, standardize=True)
    drift = client.get_drift(model_id, revision=model.revision)
    assert_allclose([*drift.angles, drift.mean_distance, *drift.mean_shift], 0, atol=1e-7)
    assert_allclose(drift.variance_ratios, np.ones(4))


def test_drift_from_constant_rows_is_finite(client, model_id):
    model = client.fit(model_id, np.full((30, 2), 5.0))
    client.partial_fit(model_id, np.tile([7.0, 5.0], (30, 1)))
    drift = client.get_drift(model_id, revision=model.revision)
    assert len(drift.angles) == len(drift.variance_ratios) == 0
    assert_allclose(drift.mean_shift, [1, 0])
    assert 1000 < drift.mean_distance < np.inf
