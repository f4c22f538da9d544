"""Any model that has enough rows gives finite statistics and usable limits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import streampca
from tests.rpc import raw
from tests.support.synthetic import process, with_gaps

ROWS = process(6, 0)(3000)
FAR = 1e100
# The rows, how many of them train, and the options.
MODELS = {
    "rank 0": (np.tile([0.1, 0.7], (3000, 1)), 30, {}),
    "one column": (ROWS[:, :1], 500, {}),
    "the fewest rows": (ROWS, 20, {}),
    "fewer rows than columns": (process(100, 0)(1000), 40, {"n_components": 3}),
    "as many rows as columns": (process(40, 0)(1000), 40, {}),
    "huge weights": (ROWS, 500, {"sample_weight": np.full(500, 1e30)}),
    "tiny weights": (ROWS, 500, {"sample_weight": np.full(500, 0.003)}),
    "weights of 0": (ROWS, 500, {"sample_weight": np.arange(500) % 3}),
    "short half-life": (ROWS, 500, {"half_life": 8}),
    "lags of collinear sensors": (np.c_[ROWS, ROWS[:, 0] + ROWS[:, 1]], 500, {"lags": 3}),
    "lags of quantized sensors": (np.round(ROWS), 500, {"lags": 3}),
    "lags of a counter": (np.c_[ROWS, np.arange(3000) % 50], 500, {"lags": 2}),
    "huge offset": (ROWS + 1.7e12, 500, {}),
    "mixed units": (ROWS * np.geomspace(1e60, 1e-60, 6), 500, {"n_components": 2}),
    "tiny values": (ROWS * 1e-130, 500, {"n_components": 2}),
    "half missing": (with_gaps(ROWS, 0.5, 0), 500, {"missing": "impute"}),
}


def assert_usable(score, rows):
    """Gives the report at 1%."""
    rows = np.vstack([rows, np.full(rows.shape[1], FAR)])
    reports = [score(rows, false_alarm_rate=rate, top_sensors=2) for rate in (0.5, 0.01, 1e-9)]
    for name in ("t2", "spe", "residual", "distance"):
        limits = [getattr(report, f"{name}_limit") for report in reports]
        assert 0 <= limits[0] <= limits[1] <= limits[2] < np.inf
        assert ((getattr(reports[1], name) >= 0) & (getattr(reports[1], name) < np.inf)).all()
    assert np.isfinite(reports[1].contributions).all()
    assert reports[1].alarm[-1]
    return reports[1]


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_odd_models_score(fitted, name, standardize):
    rows, count, options = MODELS[name]
    score = fitted(rows[:count], standardize=standardize, **options)
    assert assert_usable(score, rows[count:]).alarm.mean() < 0.05


@pytest.mark.parametrize(
    "witnesses",
    [0 * ROWS[:100], 3 * ROWS[:100], 1e99 * ROWS[:100], ROWS[:100].cumsum(axis=0)],
    ids=["zeros", "too wide", "huge", "wandering"],
)
@pytest.mark.parametrize("weight", [0, 1, 1e30])
def test_witnesses_that_were_never_among_the_rows(client, stub, model_id, witnesses, weight):
    moments = raw.moments(ROWS[:500])
    moments.witnesses.recent.CopyFrom(raw.matrix(witnesses))
    moments.witnesses.recent_weights.extend([weight] * 100)
    raw.call(stub, "Fit", model_id=model_id, moments=moments)
    report = assert_usable(lambda rows, **how: client.score(model_id, rows, **how), ROWS[500:])
    assert report.alarm.mean() < 0.02


@pytest.mark.parametrize("options", [{}, {"n_components": 2, "standardize": True}, {"lags": 2}])
@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_sensor_that_moves_is_named(fitted, options, value):
    rows = np.c_[ROWS, np.full(3000, value)]
    score = fitted(rows[:1000], feature_names=[*"abcdef", "valve"], **options)
    assert assert_usable(score, rows[1000:]).alarm.mean() < 0.03
    moved = score(rows[1000:] + 0.001 * np.eye(7)[6], top_sensors=1)
    assert moved.alarm.all()
    assert (moved.sensors == "valve").all()
    assert np.isfinite([moved.t2, moved.spe, moved.residual, moved.contributions[:, 0]]).all()


def test_an_exact_relation_alarms_when_broken_and_not_by_rounding(fitted):
    rows = np.c_[ROWS, ROWS[:, 0] + ROWS[:, 1]]
    score = fitted(rows[:1000])
    healthy = score(rows[1000:].astype(np.float32))
    assert healthy.alarm.mean() < 0.02
    assert (healthy.spe <= healthy.spe_limit).all()
    assert score(rows[1000:] + 0.01 * np.eye(7)[6]).alarm.all()


def test_the_distance_does_not_depend_on_units_or_offsets(fitted):
    plain = fitted(ROWS[:1000])(ROWS[1000:])
    rows = (ROWS + 1e6) * np.geomspace(1e5, 1e-7, 6)
    report = fitted(rows[:1000], n_components=2)(rows[1000:])
    assert_allclose(report.distance, plain.distance, rtol=1e-6)
    assert report.distance_limit == pytest.approx(plain.distance_limit)


@pytest.mark.parametrize(("count", "half_life"), [(19, None), (500, 2)])
def test_too_few_rows_are_refused(fitted, count, half_life):
    score = fitted(ROWS[:count], half_life=half_life)
    with pytest.raises(streampca.FailedPreconditionError, match="needs the weight of 20 rows"):
        score(ROWS)
