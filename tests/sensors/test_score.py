"""Score and GetDrift as calls: their numbers, their choice of revision, and their forms."""

import numpy as np
import pandas as pd
import pytest

import streampca
from tests.rpc.raw import Conversation, array, call, header, matrix, refused
from tests.sensors.oracles import assert_statistics, statistics, statistics_in
from tests.support.data import correlated
from tests.support.oracles import assert_near

NAMES = ["temp", "load", "flow", "level", "speed"]
TRAINING, MORE, FRESH = np.split(correlated(1100, 5), [500, 1000])
FAULTY = FRESH[:10] + 100 * np.tile(np.eye(5), (2, 1))


@pytest.fixture
def model(pca, model_id):
    return pca.fit(model_id, TRAINING, n_components=2, feature_names=NAMES)


@pytest.mark.parametrize("form", ["list", "<f4", "<f8"])
def test_statistics_and_alarms_on_the_wire(stub, model, form):
    rows = np.vstack([FRESH, FAULTY]).astype(np.float32).astype(float)
    report = call(stub, "Score", model_id=model.id, rows=matrix(rows, form)).report
    found = array(report.statistics)
    assert_statistics(found, statistics(rows, TRAINING, 2))
    assert bool(report.statistics.values) == (form == "list")
    assert report.alarms == np.flatnonzero(found[:, 3] > report.limits[3]).tolist()
    assert report.alarms[-10:] == list(range(100, 110))
    assert (report.revision, report.sensors) == (model.revision, [])


def test_rows_in_any_container(pca, model):
    expected, frame = statistics(FRESH, TRAINING, 2), pd.DataFrame(FRESH, columns=NAMES)
    for rows in (FRESH, FRESH.tolist(), frame[NAMES[::-1]]):
        assert_statistics(statistics_in(pca.score(model.id, rows)), expected)
    for row in (FRESH[0], frame.iloc[0], dict(frame.iloc[0])):
        assert_statistics(statistics_in(pca.score(model.id, row)), expected[:1])
    assert len(pca.score(model.id, FRESH[:0], top_sensors=2)) == 0


def test_a_rarer_alarm_has_higher_limits(pca, model):
    rare, usual = (pca.score(model.id, FRESH, false_alarm_rate=rate) for rate in (1e-4, 0.01))
    assert pca.score(model.id, FRESH).distance_limit == usual.distance_limit
    for name in ("t2_limit", "spe_limit", "residual_limit", "distance_limit"):
        assert getattr(rare, name) > getattr(usual, name) > 0


def test_the_faulty_sensor_comes_first(pca, model):
    shuffled = pd.DataFrame(FAULTY, columns=NAMES)[NAMES[::-1]]
    report = pca.score(model.id, shuffled, top_sensors=99)
    assert report.sensors[:, 0].tolist() == NAMES * 2
    # Putting a sensor right is giving it its conditional mean.
    repaired = [statistics(np.where(s, np.nan, FAULTY), TRAINING, 2)[:, 3] for s in np.eye(5)]
    falls = report.distance[:, None] - np.transpose(repaired)
    assert_near(report.contributions, -np.sort(-falls, axis=1), 1e-8)


def test_a_model_without_names_blames_by_the_callers_or_by_index(pca, model_id):
    pca.fit(model_id, TRAINING, lags=1)
    row = FAULTY[3:4]
    assert pca.score(model_id, row, top_sensors=1).sensors.tolist() == [["3"]]
    named = pd.DataFrame(row, columns=NAMES)
    assert pca.score(model_id, named, top_sensors=1).sensors.tolist() == [["level"]]


def test_more_rows_than_a_message_holds(pca, model):
    rows, copies = np.vstack([FRESH, FAULTY]), 500
    small = pca.score(model.id, rows, top_sensors=2)
    many = np.tile(rows, (copies, 1))
    large = pca.score(model.id, many, top_sensors=2)
    assert_statistics(statistics_in(large), np.tile(statistics(rows, TRAINING, 2), (copies, 1)))
    assert (large.sensors == np.tile(small.sensors, (copies, 1))).all()
    many[50_000, 1] = np.nan
    with pytest.raises(streampca.InvalidArgumentError, match="row 50000, column 1"):
        pca.score(model.id, many)


def test_a_report_too_large_for_a_message_is_refused(stub, pca, model_id):
    pca.fit(model_id, TRAINING, feature_names=[name.ljust(256, "x") for name in NAMES])
    with refused("RESOURCE_EXHAUSTED", "MESSAGE_LIMIT", "smaller batches"):
        call(stub, "Score", model_id=model_id, rows=matrix(np.ones((60_000, 5))), top_sensors=5)


def test_revisions_and_tags(pca, model):
    pca.partial_fit(model.id, MORE[:100])
    tagged = pca.tag(model.id, "good")
    untagged = pca.partial_fit(model.id, MORE[100:200]).revision
    pca.score(model.id, FRESH)
    latest = pca.partial_fit(model.id, MORE[200:]).revision
    choices = [
        ({"revision": model.revision}, model.revision, 0),
        ({"tag": "good"}, tagged, 100),
        ({"revision": latest}, latest, 500),
    ]
    for choice, revision, n_more in choices:
        report = pca.score(model.id, FRESH, **choice)
        assert report.revision == revision
        seen = np.vstack([TRAINING, MORE[:n_more]])
        assert_statistics(statistics_in(report), statistics(FRESH, seen, 2))
    with pytest.raises(streampca.FailedPreconditionError, match="only its components"):
        pca.score(model.id, FRESH, revision=untagged)

    pca.partial_fit(model.id, FRESH)
    for revision in (untagged, latest):
        assert pca.get_model(model.id, revision=revision).revision == revision


def test_staleness_is_opt_in_and_never_outlives_the_model(pca, model):
    pca.score(model.id, FRESH)
    latest = pca.partial_fit(model.id, MORE).revision
    assert pca.score(model.id, FRESH, max_staleness=600).revision == model.revision
    assert pca.score(model.id, FRESH).revision == latest
    replaced = pca.fit(model.id, MORE, replace=True).revision
    assert pca.score(model.id, FRESH, max_staleness=600).revision == replaced
    pca.delete_model(model.id)
    anew = pca.partial_fit(model.id, TRAINING).revision
    assert pca.score(model.id, FRESH, max_staleness=600).revision == anew


@pytest.mark.parametrize("follow", [False, True])
def test_a_stream_keeps_its_revision_unless_it_follows(pca, stub, model, follow):
    with Conversation(stub, "ScoreStream") as talk:
        talk.send(header(model.id, follow=follow))
        assert talk.ask({"rows": matrix(FRESH)}).report.revision == model.revision
        latest = pca.partial_fit(model.id, MORE).revision
        report = talk.ask({"rows": matrix(FRESH)}).report
    assert report.revision == (latest if follow else model.revision)
    seen = np.vstack([TRAINING, MORE]) if follow else TRAINING
    assert_statistics(array(report.statistics), statistics(FRESH, seen, 2))


@pytest.mark.parametrize(
    "settings",
    [{"false_alarm_rate": rate} for rate in (0, 0.9, "1%")]
    + [{"top_sensors": count} for count in (-1, 1.5)],
)
def test_bad_settings(pca, model, settings):
    with pytest.raises(streampca.InvalidArgumentError, match=r"alarm.rate|top_sensors"):
        pca.score(model.id, FRESH, **settings)


def test_drift_from_a_tag(pca, model):
    pca.tag(model.id, "commissioned")
    still = pca.get_drift(model.id, tag="commissioned")
    assert max(still.mean_distance, *still.angles, *abs(still.variance_ratios - 1)) < 1e-7

    moved = MORE * [1, 3, 1, 1, 1]
    latest = pca.partial_fit(model.id, moved).revision
    drift, both = pca.get_drift(model.id, tag="commissioned"), np.vstack([TRAINING, moved])
    then, now = np.cov(TRAINING, rowvar=False), np.cov(both, rowvar=False)
    gap = both.mean(axis=0) - TRAINING.mean(axis=0)
    old, new = (np.linalg.eigh(covariance)[1][:, -2:] for covariance in (then, now))
    assert (drift.base_revision, drift.revision) == (model.revision, latest)
    assert drift.feature_names == tuple(NAMES)
    assert_near(drift.mean_shift, gap / TRAINING.std(axis=0, ddof=1))
    assert_near(drift.mean_distance, np.sqrt(gap @ np.linalg.solve(then, gap)), 1e-8)
    assert_near(drift.angles, np.arccos(np.linalg.svd(old.T @ new)[1])[::-1], 1e-8)
    ratios = np.sort(np.linalg.eigvals(np.linalg.solve(then, now)).real)[::-1]
    assert_near(drift.variance_ratios, ratios, 1e-8)


def test_drift_across_a_replacing_fit_needs_the_same_columns(pca, model):
    pca.fit(model.id, MORE, feature_names=NAMES, n_components=3, replace=True)
    assert len(pca.get_drift(model.id, revision=model.revision).angles) == 2
    pca.fit(model.id, MORE, feature_names=NAMES, lags=1, replace=True)
    with pytest.raises(streampca.FailedPreconditionError, match="other columns"):
        pca.get_drift(model.id, revision=model.revision)
