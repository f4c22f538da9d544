"""Scree, loadings, the control chart and contributions."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import streampca
from streampca import plot
from tests.plot.looking import AWKWARD_NAMES, legible_texts
from tests.support.data import B, correlated

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def bars(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


@pytest.fixture(scope="module")
def plant(fit):
    """A model, and rows of which number 150 has a fault in the sensor '_private'."""
    rows = correlated(2200, 7)
    rows[2150, 2] += 500
    model, _ = fit(rows[:2000], feature_names=AWKWARD_NAMES, n_components=2, missing="skip")
    return model.id, rows[2000:]


def test_scree(fit):
    ax = plot.scree(fit(B)[0])
    assert_allclose([bar.get_height() for bar in ax.patches], [0.8, 0.2])
    assert_allclose(ax.lines[0].get_xydata(), [[1, 0.8], [2, 1]])
    assert {"0%", "100%", "1", "2"} <= set(legible_texts(ax.figure))


@pytest.mark.parametrize("count", [1, 50, 200])
def test_scree_is_of_all_the_variance(fit, count):
    rows = correlated(300, 250)
    variances = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
    ax = plot.scree(fit(rows, n_components=count)[0])
    assert_allclose(ax.lines[0].get_ydata(), variances[:count].cumsum() / variances.sum())
    assert {"0%", "100%", "1"} <= set(legible_texts(ax.figure))


def test_loadings(fit):
    ax = plot.loadings(fit(B, feature_names=["$a$", "_b"])[0], 2)
    assert bars(ax) == pytest.approx({"$a$": 0.8, "_b": -0.6})
    assert "Loading on pc2 (20.0% of the variance)" in legible_texts(ax.figure)


@pytest.mark.parametrize("is_given", [False, True])
def test_fifty_loadings_do_not_overlap(fit, is_given):
    names = [*AWKWARD_NAMES, *(f"sensor {number}" for number in range(53))]
    model, _ = fit(correlated(100, 60), feature_names=names)
    given = pyplot.figure(layout="constrained").add_subplot() if is_given else None
    ax = plot.loadings(model, top=50, ax=given)
    assert {*bars(ax), "The 50 largest of 60 loadings"} <= set(legible_texts(ax.figure))
    assert_allclose(np.abs(list(bars(ax).values())), np.sort(abs(model.components[0]))[:9:-1])


def test_rows_that_do_not_vary(fit):
    model, scores = fit(np.tile([0.1, 0.7], (30, 1)))
    for ax in plot.scree(model), plot.loadings(model), plot.scores(model, scores):
        assert legible_texts(ax.figure) == ["The rows do not vary."]


@pytest.mark.parametrize("statistic", ["distance", "t2", "spe", "residual"])
def test_the_chart_follows_each_reports_limit(pca, plant, statistic):
    model_id, rows = plant
    reports = [
        pca.score(model_id, rows[:120]),
        pca.score(model_id, rows[120:], false_alarm_rate=0.2),
    ]
    ax = plot.control_chart(iter(reports), statistic)
    values, alarms, limits = (line.get_ydata() for line in ax.lines)
    is_alarm = np.concatenate([report.alarm for report in reports])
    assert_array_equal(values, np.concatenate([getattr(each, statistic) for each in reports]))
    assert_array_equal(alarms, np.where(is_alarm, values, np.nan))
    expected = [getattr(each, f"{statistic}_limit") for each in reports]
    assert_array_equal(limits, np.repeat(expected, [120, 80]))
    assert ax.get_ylim()[0] == 0 < values.max() < ax.get_ylim()[1]
    assert "logarithmic" in ax.get_ylabel()
    assert f"Alarm: {is_alarm.sum()} of 200 scored rows" in legible_texts(ax.figure)


def test_one_spike_in_a_million_rows_is_drawn(pca, plant):
    model_id, rows = plant
    healthy, faulty = pca.score(model_id, np.tile(rows[:100], (100, 1))), pca.score(model_id, rows)
    ax = plot.control_chart([healthy] * 70 + [faulty] + [healthy] * 30)
    for line in ax.lines[:2]:
        assert len(line.get_xdata()) <= 4000
        assert [700_150, faulty.distance[150]] in line.get_xydata().tolist()
    assert "1,000,000" in legible_texts(ax.figure)


def test_contributions_are_of_the_worst_row(pca, plant):
    model_id, rows = plant
    reports = [pca.score(model_id, part, top_sensors=7) for part in (rows[:120], rows[120:])]
    ax = plot.contributions(reports)
    assert next(iter(bars(ax))) == "_private"
    assert_array_equal(list(bars(ax).values()), reports[1].contributions[30])
    assert any(text.startswith("Row 150: ") for text in legible_texts(ax.figure))
    chosen = bars(plot.contributions(reports, 120, top=3))
    assert_array_equal(list(chosen.values()), reports[1].contributions[0, :3])


def test_rows_that_were_not_scored(pca, plant):
    model_id, rows = plant[0], plant[1][:5].copy()
    rows[[1, 3], 0] = np.nan
    report = pca.score(model_id, rows, top_sensors=2)
    ax = plot.control_chart(report)
    assert ax.lines[0].get_markevery()[::2] == [True] * 3
    assert "Alarm: 0 of 3 scored rows" in legible_texts(ax.figure)
    assert legible_texts(plot.contributions(report, 1).figure) == ["Row 1 was not scored."]
    for draw in plot.control_chart, plot.contributions:
        for nothing in [], pca.score(model_id, rows[1:2]):
            assert legible_texts(draw(nothing).figure) == ["No row was scored."]


def test_bad_input(pca, plant):
    report = pca.score(*plant)
    with pytest.raises(streampca.InvalidArgumentError, match="top_sensors"):
        plot.contributions(report)
    with pytest.raises(streampca.InvalidArgumentError, match="200 rows"):
        plot.contributions(report, 200)
    with pytest.raises(streampca.InvalidArgumentError, match="one of distance, t2"):
        plot.control_chart(report, "alarm")
    with pytest.raises(streampca.InvalidArgumentError, match="1 to 2"):
        plot.loadings(pca.get_model(plant[0]), 3)
