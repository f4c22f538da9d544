"""Neither a table's order nor a typo in it blinds its alarms."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets

from tests.rpc import raw
from tests.support.data import public_data
from tests.support.experiments import table_alarms
from tests.support.synthetic import TABLES, process, with_gaps


def mahalanobis(training, rows):
    centred = rows - training.mean(axis=0)
    return (centred @ np.linalg.inv(np.cov(training.T)) * centred).sum(axis=1)


def assert_as_if_shuffled(fitted, rows):
    report = fitted(rows)(rows[:50])
    assert_allclose(report.distance, mahalanobis(rows, rows[:50]), rtol=1e-6)
    shuffled = fitted(np.random.default_rng(1).permutation(rows))(rows[:1])
    assert report.distance_limit == pytest.approx(shuffled.distance_limit, rel=0.3)


def test_penguins_as_filed(fitted):
    rows = pd.read_csv(public_data("penguins.csv")).iloc[:, 2:6].dropna().to_numpy()
    report = fitted(rows)([[75, 17, 200, 4200]], top_sensors=1)
    assert (report.alarm[0], round(report.distance[0]), report.sensors[0, 0]) == (True, 62, "0")


def test_a_typo_for_hawaii(fitted):
    table = pd.read_csv(public_data("USArrests.csv"), index_col=0)
    table.loc["Hawaii", "Assault"] *= 100
    report = fitted(table)(table, top_sensors=1)
    assert list(table.index[report.alarm]) == ["Hawaii"]
    assert list(report.sensors[report.alarm, 0]) == ["Assault"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("name", ["iris", "wine", "diabetes"])
def test_real_tables_in_any_order(fitted, name, step):
    rows, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    for key in (target, *rows.T[:4]):
        assert_as_if_shuffled(fitted, rows[key.argsort(kind="stable")][::step])


def test_a_table_sorted_by_two_columns_or_with_an_index(fitted):
    rows, target = datasets.load_iris(return_X_y=True)
    assert_as_if_shuffled(fitted, rows[np.lexsort((rows[:, 1], rows[:, 0]))])
    assert_as_if_shuffled(fitted, rows[np.lexsort((rows[:, 1], target))])
    assert_as_if_shuffled(fitted, np.c_[np.arange(150), rows])


def test_the_end_of_a_long_sorted_table_does_not_set_the_limit(fitted):
    rows, fresh = np.split(np.exp(np.random.default_rng(0).normal(size=(70_000, 3)) / 2), [50_000])
    assert 0.004 < fitted(rows[rows[:, 0].argsort()])(fresh).alarm.mean() < 0.02


@pytest.mark.parametrize("n_rows", [60, 500, 10_000])
@pytest.mark.parametrize("kind", list(TABLES)[1:])
def test_faults_are_caught_and_the_rate_holds(client, kind, n_rows):
    (usual, caught), (healthy, faulty) = (
        np.mean([table_alarms(client, n_rows, each, seed) for seed in range(5)], axis=0)
        for each in ("In random order", kind)
    )
    assert usual / 2 < healthy < 2 * usual
    assert faulty > caught - 0.05 > 0.8


@pytest.mark.parametrize(
    ("n_rows", "width", "options"),
    [
        (24, 3, {}),
        (50, 80, {"n_components": 3}),
        (300, 6, {"half_life": 200}),
        (300, 6, {"sample_weight": np.arange(300) % 4 + 0.5}),
        (300, 6, {"missing": "impute"}),
        (30_000, 6, {}),
        (1500, 150, {}),
    ],
)
def test_large_typos_do_not_mask_a_smaller_one(fitted, n_rows, width, options):
    rows = 10 + process(width, 0)(n_rows)
    rows = with_gaps(rows, 0.05, 0) if "missing" in options else rows
    spoiled = [3, n_rows // 2, n_rows - 2]
    rows[spoiled, 1] = 100, 1000, 2147483647
    report = fitted(rows, standardize=True, **options)(rows, top_sensors=1)
    assert report.alarm[spoiled].all()
    assert (report.sensors[spoiled, 0] == "1").all()
    assert np.delete(report.alarm, spoiled).mean() < 0.02


def assert_alarms_are_right(client, model_id, healthy):
    faulty = healthy + np.eye(healthy.shape[1])[1] * 10 * healthy[:, 1].std()
    assert client.score(model_id, healthy).alarm.mean() < 0.025
    assert client.score(model_id, faulty).alarm.mean() > 0.99


def replace_by_copy(client, model_id):
    file = io.BytesIO()
    client.export_model(model_id, file)
    client.import_model(model_id, io.BytesIO(file.getvalue()), replace=True)


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_a_typo_in_a_table_with_few_complete_rows(client, model_id, n_rows):
    draw = process(20, 0)
    rows = with_gaps(draw(n_rows), 0.1, 0)
    rows[n_rows // 3, 1] = 1e5
    client.fit(model_id, rows, missing="impute")
    assert_alarms_are_right(client, model_id, draw(2000))
    replace_by_copy(client, model_id)
    assert_alarms_are_right(client, model_id, draw(2000))


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize(("n_before", "n_after"), [(500, 600), (2000, 1500), (6000, 6000)])
def test_a_copy_with_a_typo_goes_on_learning(client, model_id, n_before, n_after, gaps):
    draw = process(5, 0)
    rows = draw(n_before)
    elsewhere = 20 * rows.std(axis=0) * [1, 0, 0, -1, 0]
    rows[7, 1] = 1e5
    client.fit(model_id, rows, missing="impute" if gaps else "refuse")
    replace_by_copy(client, model_id)
    client.partial_fit(model_id, with_gaps(draw(n_after) + elsewhere, gaps, 0))
    for _ in range(2):
        assert_alarms_are_right(client, model_id, draw(2000))
        assert_alarms_are_right(client, model_id, draw(2000) + elsewhere)
        replace_by_copy(client, model_id)


def test_a_typo_in_one_merged_copy_makes_no_faults_of_the_other(client, model_id):
    draw, other = process(5, 0), f"{model_id}-other"
    rows = draw(1000)
    rows[7, 1] = 1e5
    for name, part in ((model_id, rows), (other, draw(900) + 50)):
        client.fit(name, part)
        replace_by_copy(client, name)
    client.merge(model_id, [model_id, other], replace=True)
    assert client.score(model_id, draw(2000) + 50).alarm.mean() < 0.025


def test_a_typo_in_a_sorted_table(fitted):
    rows = datasets.load_iris().data
    rows = rows[rows[:, 0].argsort()]
    rows[70, 0] *= 10
    assert fitted(rows)([rows[70], [9, 3, 4, 1.3], rows[71]]).alarm.tolist() == [True, True, False]


def test_a_typo_changes_only_the_distance(fitted):
    rows, fresh = np.split(10 + process(4, 0)(500), [400])
    clean, rows[7, 2] = mahalanobis(rows, fresh), 1000
    report = fitted(rows, n_components=2)(fresh)
    assert_allclose(report.t2 + report.residual, mahalanobis(rows, fresh))
    assert_allclose(report.distance, clean, rtol=0.2)


def test_a_rare_way_of_running_is_no_typo(fitted):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30_000, 4)) + 30 * (rng.random((30_000, 1)) < 0.03)
    for n_rows in (400, 10_000):
        assert fitted(rows[:n_rows])(rows[10_000:]).alarm.mean() < 0.02


def test_rows_that_came_as_bare_moments_are_no_typos(client, stub, model_id):
    draw = process(4, 0)
    raw.call(stub, "Fit", model_id=model_id, moments=raw.moments(5 * draw(3000)))
    client.partial_fit(model_id, draw(3000))
    report = client.score(model_id, draw(10))
    assert_allclose(report.distance, report.t2 + report.residual)


@pytest.mark.parametrize("beside", ["a clock", "a change of setpoint", "a glitch"])
def test_a_warming_sensor_keeps_its_room(fitted, beside):
    time = np.arange(1200)
    rows = np.random.default_rng(0).normal(size=(1200, 5)) + np.outer(time / 40, np.eye(5)[0])
    rows[:, 1] = {
        "a clock": time + 30 * (time > 100),
        "a change of setpoint": rows[:, 1] + 8 * (time > 200),
        "a glitch": rows[:, 1] - 9999 * (time == 100),
    }[beside]
    report = fitted(rows[:400])(rows[400:])
    assert (report.t2 > report.t2_limit).mean() > 0.3
    assert report.alarm.mean() < 0.03


def test_batching_does_not_matter(client, model_id, fitted):
    rows = datasets.load_wine().data
    rows[100, 0] *= 10
    for batch in np.array_split(rows, 7):
        client.partial_fit(f"{model_id}-streamed", batch)
    streamed = client.score(f"{model_id}-streamed", rows)
    assert streamed.alarm[100]
    assert_array_equal(streamed.alarm, fitted(rows)(rows).alarm)
