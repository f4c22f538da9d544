"""Sensors too slow to have shown their range."""

import numpy as np
import pytest


def walks(rng, n_rows, count):
    return 0.2 * rng.normal(size=(n_rows, count)).cumsum(axis=0)


@pytest.mark.parametrize("lags", [0, 2])
def test_a_warming_sensor_raises_few_alarms_and_hides_no_fault(fitted, lags):
    rows = np.random.default_rng(0).normal(size=(1200, 6))
    rows[:, 0] += np.arange(1200) / 40
    score = fitted(rows[:400], lags=lags)
    healthy = score(rows[400:])
    assert (healthy.t2 + healthy.residual > healthy.distance_limit).mean() > 0.5
    assert healthy.alarm.mean() < 0.03
    for sensor, step in ((0, 200), (3, 6)):
        faulty = score(rows[400:] + step * np.eye(6)[sensor], top_sensors=1)
        assert (faulty.alarm & (faulty.sensors[:, 0] == str(sensor))).mean() > 0.9


def test_random_walks_raise_far_fewer_alarms_than_the_plain_distance(fitted):
    rng, shares = np.random.default_rng(0), []
    for _ in range(20):
        rows = np.hstack([walks(rng, 1000, 2), rng.normal(size=(1000, 6))])
        report = fitted(rows[:400])(rows[400:])
        shares.append([report.alarm.mean(), (report.t2 > report.t2_limit).mean()])
    widened, plain = np.mean(shares, axis=0)
    assert widened < plain / 2


def test_sensors_that_wander_together_still_alarm_when_they_part(fitted):
    rng = np.random.default_rng(0)
    rows = 0.05 * rng.normal(size=(1000, 4))
    rows[:, :3] += (walks(rng, 1000, 1) + np.arange(1000)[:, None] / 30) * [1, 1, -2]
    score = fitted(rows[:400])
    assert score(rows[400:]).alarm.mean() < 0.05
    parted = score(rows[400:] + np.array([0, 1, 0, 0]), top_sensors=1)
    assert (parted.alarm & (parted.sensors[:, 0] == "1")).mean() > 0.95


def test_a_cycle_that_a_long_history_has_covered_gets_no_room(fitted):
    rows = np.random.default_rng(0).normal(size=(100_000, 3))
    rows[:, 0] += 10 * np.sin(np.arange(100_000) / 2000)
    report = fitted(rows)(rows[:100])
    np.testing.assert_allclose(report.distance, report.t2)
