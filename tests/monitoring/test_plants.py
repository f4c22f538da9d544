"""The public plant data, by the protocols that docs/statistics.md reports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import plants
from tests.support.data import public_data


def test_the_published_tennessee_eastman_table(client):
    found, published = plants.tep_published(client, public_data("tep"))
    assert_allclose(found, published, rtol=0, atol=0.002)


@pytest.mark.parametrize(("lags", "most_missed"), [(0, 0.37), (2, 0.32)])
def test_tennessee_eastman_with_default_limits(client, lags, most_missed):
    false, missed = plants.tep_rates(client, public_data("tep"), lags)
    assert false <= 0.02
    assert missed <= most_missed


def test_a_biased_plant_sensor_is_named(fitted):
    training, healthy, _ = plants.read_tep(public_data("tep"))
    score, named = fitted(training, standardize=True), []
    for sensor, bias in enumerate(np.diag(4 * training.std(axis=0))):
        report = score(healthy[:200] + bias, top_sensors=1)
        named.extend(report.sensors[report.alarm, 0] == str(sensor))
    assert np.mean(named) > 0.95


@pytest.mark.parametrize(("lags", "least_f1"), [(0, 0.68), (5, 0.78)])
def test_skab_keeps_its_documented_figures(client, lags, least_f1):
    """These guard what is reached. The aim, F1 0.80 with 14% false alarms, is not."""
    f1, false = plants.skab_labelled(client, public_data("skab"), lags, rate=0.01)
    assert f1 >= least_f1
    assert false <= 0.14
