"""The share of fresh healthy rows that alarm."""

import numpy as np
import pytest
from numpy.testing import assert_array_less

from tests.support.experiments import RATES, false_alarms
from tests.support.synthetic import process

KINDS = {"gaussian": {}, "heavy tails": {"tail": 5}, "autocorrelated": {"memory": 0.8}}
# The factor within which the mean of a few models keeps to each of RATES. A few thousand rows say
# little about the rarest thousandth.
FACTORS = np.array([1.25, 1.5, 2.5])


def assert_keeps_to_rates(shares, factors=FACTORS):
    assert_array_less(np.abs(np.log(np.mean(shares, axis=0) / RATES)), np.log(factors))


@pytest.mark.parametrize("kind", KINDS)
def test_fitted_models_keep_to_the_rate(client, kind):
    assert_keeps_to_rates(false_alarms(client, process(10, 1, **KINDS[kind]), 1000, 12))


@pytest.mark.parametrize("half_life", [None, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_streamed_models_keep_to_the_rate(client, model_id, kind, half_life):
    draw, shares = process(10, 2, **KINDS[kind]), []
    for index in range(8):
        name = f"{model_id}-{index}"
        for batch in np.split(draw(5000), 10):
            client.partial_fit(name, batch, n_components=3, half_life=half_life)
        fresh = draw(15_000)
        shares.append([client.score(name, fresh, false_alarm_rate=r).alarm.mean() for r in RATES])
    assert_keeps_to_rates(shares)


def test_noise_in_the_calibration_does_not_raise_a_gaussian_models_limit(client):
    assert_keeps_to_rates(false_alarms(client, process(20, 3), 6000, 20), [1.1, 1.15, 1.3])


def test_one_discarded_variance_that_dwarfs_the_rest(fitted):
    spreads = np.sqrt([50, 20, 1, *[0.01] * 100])
    rows = np.random.default_rng(0).normal(size=(35_000, 103)) * spreads
    report = fitted(rows[:5000], n_components=2)(rows[5000:])
    for name in ("t2", "spe", "residual", "distance"):
        assert 0.006 < (getattr(report, name) > getattr(report, f"{name}_limit")).mean() < 0.014


def test_a_way_of_running_that_the_recent_rows_lack_still_counts(fitted):
    draw = process(6, 0)
    score = fitted(np.vstack([2 * draw(10_000), draw(10_000)]))
    assert 0.003 < score(np.vstack([2 * draw(20_000), draw(20_000)])).alarm.mean() < 0.02


def test_a_merged_model_keeps_to_the_rate(client, model_id):
    draw, sources = process(10, 0, tail=5), [f"{model_id}-{index}" for index in range(3)]
    for source in sources:
        client.fit(source, draw(2000))
    client.merge(model_id, sources)
    assert 0.005 < client.score(model_id, draw(30_000)).alarm.mean() < 0.015
