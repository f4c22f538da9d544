"""Scoring each batch and then learning from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.synthetic import process


def watch(client, model_id, rows, size=200):
    """Whether each row alarmed, and whether it was withheld."""
    with client.monitor(model_id, learn=True) as monitor:
        reports = [monitor.score(batch) for batch in np.split(rows, len(rows) // size)]
    return [np.concatenate([getattr(r, name) for r in reports]) for name in ("alarm", "withheld")]


@pytest.mark.parametrize("half_life", [None, 300])
@pytest.mark.parametrize("kind", [{}, {"tail": 5}], ids=["gaussian", "heavy tails"])
def test_the_alarm_rate_holds_over_a_long_healthy_run(client, model_id, kind, half_life):
    draw = process(6, 0, **kind)
    client.fit(model_id, draw(1000), half_life=half_life)
    alarms, withheld = watch(client, model_id, draw(40_000))
    assert_allclose(alarms.reshape(2, -1).mean(axis=1), 0.01, atol=0.004)
    assert withheld.mean() < 0.01


def test_a_lasting_step_does_not_become_normal(client, model_id):
    draw = process(6, 0)
    training = draw(2000)
    before = client.fit(model_id, training, half_life=200)
    step = 6 * training.std(axis=0) * np.eye(6)[2]
    alarms, withheld = watch(client, model_id, draw(4000) + step)
    assert alarms[-1000:].mean() > 0.99
    assert withheld.mean() > 0.99
    assert abs(client.get_model(model_id).mean[2] - before.mean[2]) < 0.01 * step[2]

    alarms, withheld = watch(client, model_id, draw(2000))
    assert alarms.mean() < 0.03
    assert withheld[200:].mean() < 0.01


def test_a_batch_is_scored_before_it_is_learned(pca, model_id):
    draw = process(4, 0)
    pca.fit(model_id, draw(500), half_life=100)
    batch = draw(300)
    expected = pca.score(model_id, batch).distance
    with pca.monitor(model_id, learn=True) as monitor:
        report = monitor.score(batch)
    assert_allclose(report.distance, expected)
    assert pca.get_model(model_id).n_samples == 800 - report.withheld.sum() > 790


def test_a_slow_ramp_is_followed_from_an_empty_model(client, model_id):
    rows = process(4, 0)(10_000) + np.arange(10_000)[:, None] / 2000
    client.partial_fit(model_id, rows[:1], half_life=200)
    alarms, _ = watch(client, model_id, rows, 100)
    assert 0.002 < alarms.mean() < 0.02
    assert_allclose(client.get_model(model_id).mean, 4.85, atol=0.4)
