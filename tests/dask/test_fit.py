import io

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import streampca
from streampca._wire import model_file
from streampca.dask import fit
from tests.dask.clusters import LAYOUTS, named, never_read, of_unknown_lengths
from tests.support.data import correlated
from tests.support.oracles import assert_near, assert_same_model, full_svd

X = correlated(600, 6)
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(X))
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@every_layout
def test_any_layout_gives_the_full_svd(pca, model_id, layout):
    model = fit(pca, model_id, layout(X), n_components=4)
    assert_same_model(model, full_svd(X, n_components=4))
    assert model.n_samples == len(X)
    assert pca.get_model_info(model_id).fitted_revisions == (model.revision,) == (1,)


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8", "bool"])
def test_other_types_lose_nothing(pca, model_id, dtype):
    rows = X.mean(axis=0) < X if dtype == "bool" else (X + 100).astype(dtype)
    assert_same_model(fit(pca, model_id, da.from_array(rows, (70, 4))), full_svd(rows))


def test_a_large_offset_costs_no_accuracy(pca, model_id):
    small = np.round(X * 1024) / 1024
    model = fit(pca, model_id, da.from_array(small + 2.0**31, (7, -1)))
    assert_near(model.explained_variance, full_svd(small).explained_variance, 1e-13)


@pytest.mark.parametrize("chunks", [(7, -1), (25, 900), (-1, 500)])
@pytest.mark.parametrize("make", [da.from_array, of_unknown_lengths])
def test_wide_rows(pca, model_id, make, chunks):
    wide = correlated(60, 5000)
    model = fit(pca, model_id, make(wide, chunks), n_components=5)
    assert_same_model(model, full_svd(wide, n_components=5))


def test_options(pca, model_id):
    options = {"n_components": 0.9, "whiten": True, "standardize": True}
    model = fit(pca, model_id, da.from_array(X, 50), feature_names=list("abcdef"), **options)
    expected = full_svd(X, **options)
    assert_same_model(model, expected)
    assert_near(pca.transform(model_id, X), expected.transform(X))
    assert model.feature_names == tuple("abcdef")


def test_partitions_are_matched_by_name(pca, model_id):
    frame = named(X).astype({"x0": "Float64"})
    parts = [frame[:300], frame[300:][np.roll(frame.columns, 2)]]
    lazy = dd.from_map(lambda n: parts[n], range(2), meta=frame[:0], enforce_metadata=False)
    model = fit(pca, model_id, lazy)
    assert_same_model(model, full_svd(X))
    assert model.feature_names == tuple(frame.columns)


@every_layout
@pytest.mark.parametrize(
    "weights",
    [WEIGHTS.tolist(), da.from_array(WEIGHTS, 99), dd.from_pandas(pd.Series(WEIGHTS), 3)],
    ids=["list", "array", "series"],
)
def test_weights_go_by_position(pca, model_id, layout, weights):
    assert_same_model(fit(pca, model_id, layout(X), sample_weight=weights), full_svd(X, WEIGHTS))


def test_weights_from_a_column_of_the_same_files(pca, model_id, tmp_path):
    dd.from_pandas(named(X).assign(weight=WEIGHTS), 12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = fit(pca, model_id, frame[["x0", "x1", "x2"]], sample_weight=frame["weight"])
    assert_same_model(model, full_svd(X[:, :3], WEIGHTS))


@every_layout
def test_forgetting_and_skipping_follow_the_order_of_the_rows(pca, model_id, layout):
    rows = X.copy()
    rows[::9, 2] = rows[100:130, 0] = np.nan
    kept = rows[~np.isnan(rows).any(axis=1)]
    weights = 0.5 ** (np.arange(len(kept))[::-1] / 150)
    centred = kept - np.average(kept, axis=0, weights=weights)
    values = np.linalg.svd(centred * np.sqrt(weights)[:, None], compute_uv=False)

    model = fit(pca, model_id, layout(rows), half_life=150, missing="skip")
    assert_near(model.singular_values, values)
    assert (model.n_samples, model.gaps.skipped_rows) == (len(kept), len(rows) - len(kept))


def test_limits_are_calibrated_on_heavy_tails(pca, model_id):
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(80_000, 6)) * [9, 5, 3, 1, 1, 1]
    rows /= np.sqrt(rng.chisquare(4, (len(rows), 1)) / 4)
    fit(pca, model_id, da.from_array(rows[:40_000], (900, -1)), n_components=3)
    assert 0.005 < pca.score(model_id, rows[40_000:]).alarm.mean() < 0.02


def test_the_calibration_rows_are_the_last_rows_and_a_sample_of_all(pca, model_id):
    rows = np.column_stack([np.arange(40_000), correlated(40_000, 2)])
    fit(pca, model_id, da.from_array(rows, ((300,) * 100 + (10_000,), -1)))
    pca.export_model(model_id, file := io.BytesIO(), include_rows=True)
    calibration_rows = model_file.read(file).moments.calibration_rows
    assert np.array_equal(calibration_rows.recent, rows[-2048:])
    in_each_quarter, _ = np.histogram(calibration_rows.sample[:, 0], 4, (0, len(rows)))
    assert in_each_quarter == pytest.approx([128] * 4, abs=35)


def test_an_existing_model_is_kept_unless_replaced(pca, model_id):
    pca.fit(model_id, X[:10])
    with pytest.raises(streampca.AlreadyExistsError):
        fit(pca, model_id, never_read())
    model = fit(pca, model_id, da.from_array(X, 100), replace=True)
    assert (model.revision, model.n_samples) == (2, len(X))


def test_a_request_id_makes_it_safe_to_repeat(pca, model_id):
    revisions = [
        fit(pca, model_id, da.from_array(X, 100), request_id=model_id).revision for _ in range(2)
    ]
    assert revisions == [1, 1]
