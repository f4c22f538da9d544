"""An imported model answers and learns like the one that was exported."""

import io
import os
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import streampca


def rows(n, d, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) @ np.random.default_rng(d).standard_normal((d, d)) + 1e6
    X[rng.random(X.shape) < gaps] = np.nan
    return X


def copy(pca, model_id, **choice):
    file = io.BytesIO()
    pca.export_model(model_id, file, **choice)
    file.seek(0)
    return pca.import_model(f"{model_id}-copy", file)


@pytest.mark.parametrize(
    ("n", "d", "gaps", "options"),
    [
        (300, 5, 0, {}),
        (3000, 5, 0, {"n_components": 0.9, "whiten": True, "standardize": True}),
        (300, 5, 0, {"n_components": 2, "half_life": 40}),
        (300, 4, 0, {"n_components": 3, "lags": 2}),
        (300, 4, 0.05, {"n_components": 3, "lags": 2, "missing": "skip"}),
        (300, 5, 0.1, {"n_components": 2, "missing": "impute"}),
        (300, 4, 0.1, {"n_components": 2, "missing": "impute", "lags": 1, "half_life": 90}),
        (15, 60, 0.02, {"n_components": 4, "missing": "impute"}),
        (15, 200, 0, {"n_components": 6, "standardize": True}),
    ],
)
def test_the_copy_answers_and_learns_alike(pca, model_id, n, d, gaps, options):
    names = [f"é{i}" for i in range(d)]
    for seed in (0, 1):
        pca.partial_fit(model_id, rows(n, d, seed, gaps), feature_names=names, **options)
    imported, original = copy(pca, model_id, include_rows=True), pca.get_model(model_id)
    assert (imported.options, imported.feature_names) == (original.options, original.feature_names)
    assert_array_equal(imported.components, original.components)

    X = rows(30, d, 2, gaps)
    for _ in range(2):
        both = model_id, imported.id
        scores = [pca.transform(each, X) for each in both]
        assert_allclose(*scores, atol=1e-7)
        reports = [pca.score(each, X) for each in both]
        assert_allclose(reports[0].t2, reports[1].t2, rtol=1e-6)
        assert_allclose(reports[0].distance_limit, reports[1].distance_limit, rtol=1e-6)
        assert len({pca.partial_fit(each, X).n_samples for each in both}) == 1


def test_signs_that_a_fit_would_not_choose_are_kept(pca, model_id):
    pca.fit(model_id, [[2, -1], [-2, 1]], n_components=1)
    pca.partial_fit(model_id, [[10, -20], [-10, 20]])
    assert copy(pca, model_id).components[0, 1] < -0.8
    pca.partial_fit(f"{model_id}-copy", [[1, -2]])
    assert pca.get_model(f"{model_id}-copy").components[0, 1] < -0.8


def test_components_without_variance_are_the_same_ones(pca, model_id):
    for seed in range(4):
        pca.partial_fit(model_id, np.tile(rows(3, 2, seed), 4) * [1, 1, 1, 1, 1, 1, 0, 1e-9])
    assert_array_equal(copy(pca, model_id).components, pca.get_model(model_id).components)


def test_named_series_go_on(pca, model_id):
    for seed, series in enumerate("ab"):
        pca.partial_fit(model_id, rows(20, 3, seed), lags=2, series=series)
    assert (
        pca.partial_fit(copy(pca, model_id, include_rows=True).id, rows(1, 3), series="b").n_samples
        == 37
    )


def test_a_model_that_learns_while_scoring_is_copied(pca, model_id):
    pca.fit(model_id, rows(200, 3), n_components=2)
    with pca.monitor(model_id, learn=True) as monitor:
        monitor.score(rows(40, 3, 1))
    assert copy(pca, model_id).n_samples == pca.get_model(model_id).n_samples > 200


def test_an_earlier_revision_needs_its_moments(pca, model_id):
    fitted = pca.fit(model_id, rows(20, 3))
    pca.tag(model_id, "first")
    pca.partial_fit(model_id, rows(20, 3, 1))
    passing = pca.get_model(model_id).revision
    pca.partial_fit(model_id, rows(20, 3, 2))
    assert_array_equal(copy(pca, model_id, tag="first").components, fitted.components)
    with pytest.raises(streampca.FailedPreconditionError, match="keeps only its components"):
        pca.export_model(model_id, io.BytesIO(), revision=passing)


def test_a_large_file_moves_to_another_server_and_survives_a_kill(
    pca, model_id, start_server, tmp_path
):
    model = pca.fit(model_id, np.random.default_rng(0).standard_normal((50, 20_000)))
    assert pca.export_model(model_id, tmp_path / "wide") == model.revision
    other = start_server()
    with streampca.Client(other.address) as client:
        client.import_model("wide", str(tmp_path / "wide"))
        other.restart()
        assert_array_equal(client.get_model("wide").components, model.components)


def test_import_overwrites_only_when_asked_and_counts_once(pca, model_id, tmp_path):
    pca.fit(model_id, rows(20, 3))
    pca.export_model(model_id, path := tmp_path / "model.npz")
    with pytest.raises(streampca.AlreadyExistsError):
        pca.import_model(model_id, path)
    for _ in range(2):
        assert pca.import_model(model_id, path, replace=True, request_id="a").revision == 2


def test_a_failed_export_leaves_the_old_file_and_nothing_else(pca, model_id, tmp_path):
    (path := tmp_path / "model.npz").write_text("old")
    pca.partial_fit(model_id, [1, 2])
    with pytest.raises(streampca.FailedPreconditionError, match="at least 2 rows"):
        pca.export_model(model_id, path)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"model.npz": "old"}
    with pytest.raises(FileNotFoundError, match=r"absent/model\.npz"):
        pca.export_model(model_id, tmp_path / "absent/model.npz")


def test_a_pipe_is_written_and_read_in_place(address, model_id, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with streampca.Client(address) as pca:
        pca.fit(model_id, rows(20, 3))
        writer = threading.Thread(target=pca.export_model, args=(model_id, pipe), daemon=True)
        writer.start()
        assert pca.import_model(f"{model_id}-copy", pipe).n_samples == 20
        writer.join()
    assert pipe.is_fifo()
