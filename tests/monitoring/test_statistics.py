"""Statistics, limits and contributions against formulas written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.rpc import raw
from tests.support.data import correlated
from tests.support.synthetic import process


def textbook(training, fresh, n_kept, standardize=False, weights=None):
    """T², SPE and the scaled residual."""
    rows = training if weights is None else np.repeat(training, weights, axis=0)
    scale = rows.std(axis=0, ddof=1) if standardize else 1
    _, singular, axes = np.linalg.svd((rows - rows.mean(axis=0)) / scale, full_matrices=False)
    squares = ((fresh - rows.mean(axis=0)) / scale @ axes.T) ** 2
    scaled = squares / singular**2 * (len(rows) - 1)
    return [
        part.sum(axis=1) for part in (scaled[:, :n_kept], squares[:, n_kept:], scaled[:, n_kept:])
    ]


def assert_statistics(report, expected):
    assert_allclose([report.t2, report.spe, report.residual], expected, rtol=1e-8)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n_kept", [1, 3, 8])
def test_statistics_are_the_textbook_ones(pca, model_id, n_kept, standardize):
    training, fresh = np.split(correlated(900, 8), [500])
    pca.fit(model_id, training, n_components=n_kept, standardize=standardize)
    report = pca.score(model_id, fresh)
    assert_statistics(report, textbook(training, fresh, n_kept, standardize))
    assert_allclose(report.distance, report.t2 + report.residual)
    assert_array_equal(report.alarm, report.distance > report.distance_limit)


def test_weights_count_as_repeats(fitted):
    training, fresh = np.split(correlated(600, 5), [500])
    weights = np.random.default_rng(0).integers(0, 4, 500)
    score = fitted(training, n_components=2, sample_weight=weights)
    assert_statistics(score(fresh), textbook(training, fresh, 2, weights=weights))


def test_lags_give_the_statistics_of_the_widened_rows(fitted):
    def widened(rows):
        return np.hstack([rows[2:], rows[1:-1], rows[:-2]])

    draw = process(4, 0, memory=0.5)
    training, fresh = draw(600), draw(100)
    report = fitted(training, n_components=5, lags=2)(fresh)
    found = np.array([report.t2, report.spe, report.residual])
    assert_allclose(found[:, 2:], textbook(widened(training), widened(fresh), 5), rtol=1e-8)
    assert np.isfinite(found).all()


def test_a_wandering_sensor_changes_only_the_distance(fitted):
    rows = correlated(800, 5)
    rows[:, 0] += np.arange(800) / 10
    report = fitted(rows[:400], n_components=2)(rows[400:])
    assert_statistics(report, textbook(rows[:400], rows[400:], 2))
    assert (report.distance < report.t2 + report.residual).all()


@pytest.mark.parametrize("rate", [0.05, 0.01, 1e-3, 1e-6])
def test_without_witnesses_the_limit_is_hotellings(client, stub, model_id, rate):
    n, d = 200, 6
    rows = correlated(n, d)
    raw.call(stub, "Fit", model_id=model_id, moments=raw.moments(rows))
    limit = client.score(model_id, rows, false_alarm_rate=rate).distance_limit
    assert limit == pytest.approx(
        d * (n * n - 1) / (n * (n - d)) * stats.f.isf(rate, d, n - d), 2e-3
    )


def test_a_contribution_is_the_fall_when_that_sensor_is_put_right(fitted):
    training, fresh = np.split(correlated(520, 6), [500])
    report = fitted(training, n_components=2)(fresh, top_sensors=6)
    centred, covariance = fresh - training.mean(axis=0), np.cov(training.T)

    def distance(columns):
        part = centred[:, columns]
        return (part @ np.linalg.inv(covariance[np.ix_(columns, columns)]) * part).sum(axis=1)

    every = np.arange(6)
    falls = np.column_stack([distance(every) - distance(every[every != j]) for j in every])
    assert_array_equal(report.sensors.astype(int), np.argsort(-falls, axis=1))
    assert_allclose(report.contributions, -np.sort(-falls, axis=1), atol=1e-8)


@pytest.mark.parametrize("lags", [0, 2])
def test_contributions_name_a_biased_sensor(fitted, lags):
    draw, names = process(12, 0, memory=0.5), [f"sensor {j}" for j in range(12)]
    training = draw(2000)
    score = fitted(training, standardize=True, lags=lags, feature_names=names)
    for name, bias in zip(names, np.diag(6 * training.std(axis=0)), strict=True):
        report = score(draw(100) + bias, top_sensors=1)
        assert report.alarm.mean() > 0.95
        assert (report.sensors[:, 0] == name).mean() > 0.95
