"""Public tables, exactly as their sources have them, against published figures or pandas."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import assert_model_of
from tests.support.data import public_data


def test_iris(fit):
    fields = fit(public_data("iris.data"), "-k", 2).json()
    assert fields["explained_variance_ratio"] == pytest.approx([0.92461621, 0.05301557], abs=5e-9)
    assert (fields["n_samples"], fields["left_out"]) == (150, ["column5"])


def test_arrests_as_r_prints_them(fit):
    fields = fit(public_data("USArrests.csv"), "--standardize").json()
    deviations = np.sqrt(fields["explained_variance"])
    assert deviations == pytest.approx([1.5748783, 0.9948694, 0.5971291, 0.4164494], abs=5e-8)


def test_penguins(fit):
    path = public_data("penguins.csv")
    assert "line 5, column 3" in fit(path, code=1).err
    outcome = fit(path, "--missing", "skip")
    assert_model_of(outcome.json(), pd.read_csv(path).iloc[:, 2:6].dropna().to_numpy())
    assert "Skipped 2 rows" in outcome.err


def test_penguins_sorted_by_species_alarm_on_a_long_bill(fit, cli, model_id, tmp_path):
    names = fit(public_data("penguins.csv"), "--missing", "skip").json()["feature_names"]
    (tmp_path / "new.csv").write_text(",".join(names) + "\n75,17,200,4200\n")
    report = cli("score", model_id, "new.csv").frame()
    assert (report.alarm[0], report.sensor1[0]) == (True, "bill_length_mm")


def test_arrests_with_a_typo_alarm_on_it(fit, cli, model_id):
    fit(public_data("USArrests.csv").read_text().replace('"Hawaii",5.3,46,', '"Hawaii",5.3,4600,'))
    report = cli("score", model_id, "table.csv", "--alarms-only").frame()
    assert (list(report.iloc[:, 0]), list(report.sensor1)) == (["Hawaii"], ["Assault"])


def test_air_quality(fit):
    path = public_data("AirQualityUCI.csv")
    assert "give --na -200" in fit(path, code=1).err
    frame = pd.read_csv(path, sep=";", decimal=",").iloc[:, 2:15].drop(columns="NMHC(GT)")
    fields = fit(path, "--na", "-200", "--missing", "skip", "--exclude", "NMHC(GT)").json()
    assert_model_of(fields, frame.replace(-200, np.nan).dropna().to_numpy())


@pytest.mark.parametrize(("name", "mean"), [("NumAcc3", 1000000.2), ("NumAcc4", 10000000.2)])
def test_certified_values_below_a_page_of_prose(fit, name, mean):
    fields = fit(public_data(f"nist/{name}.dat")).json()
    assert (fields["n_samples"], fields["mean"]) == (1001, [pytest.approx(mean, rel=1e-15)])
    assert np.sqrt(fields["explained_variance"]) == pytest.approx([0.1], rel=1e-8)


def test_a_plant_stored_on_its_side(fit, cli, model_id):
    path = public_data("tep/d00.dat")
    assert "--transpose" in fit(path).err
    assert_model_of(fit(path, "--transpose", "-k", 11).json(), np.loadtxt(path).T)
    fit(path, "--transpose", "-k", 11, "--standardize")
    alarms = cli("score", model_id, public_data("tep/d01_te.dat")).frame().alarm
    assert alarms[:160].mean() < 0.05 < 0.99 < alarms[160:].mean()


@pytest.mark.parametrize("name", ["anomaly-free.csv", "valve1/0.csv"])
def test_a_water_circuit_without_its_labels(fit, name):
    path = public_data(f"skab/{name}")
    assert_model_of(fit(path).json(), pd.read_csv(path, sep=";").iloc[:, 1:9].to_numpy())


def test_the_eagle(cli):
    counts = cli("image", public_data("eagle.png"), "--json").json()["n_components"]
    assert counts == [106, 18, 7]
