"""Who writes to a stored model, and what a fitted estimator depends on."""

import copy
import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import streampca
from streampca.sklearn import PCA


def assert_has_learned(estimator, X):
    expected = decomposition.PCA(2, svd_solver="full").fit(X)
    assert_allclose(np.abs(estimator.transform(X)), np.abs(expected.transform(X)), atol=1e-9)


def stored(client):
    return {info.id: info.revision for info in client.list_models()}


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_parallel_search_stores_nothing(X, address, client, model_id, backend):
    def search(step):
        pipeline = Pipeline([("pca", step), ("ridge", Ridge())])
        grid = GridSearchCV(pipeline, {"pca__n_components": [1, 2, 4]}, cv=3, error_score="raise")
        return grid.fit(X, X[:, 0] - X[:, 3])

    original = PCA(3, model_id=model_id, replace=True, server=address).fit(X[:30])
    before = stored(client)
    with joblib.parallel_config(backend, n_jobs=2):
        ours = search(original)
    assert stored(client) == before
    expected = search(decomposition.PCA()).cv_results_["mean_test_score"]
    assert_allclose(ours.cv_results_["mean_test_score"], expected, atol=1e-9)

    best = ours.best_estimator_["pca"]
    best.publish(f"{model_id}-best")
    assert_allclose(client.transform(f"{model_id}-best", X), best.transform(X), atol=1e-9)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
def test_a_copy_forks(X, client, model_id, duplicate):
    original = PCA(2, model_id=model_id, replace=True).partial_fit(X[:40])
    fork = duplicate(original).partial_fit(X[40:80])
    assert_has_learned(original, X[:40])
    assert_has_learned(original.partial_fit(X[80:]), np.vstack([X[:40], X[80:]]))
    assert_has_learned(fork, X[:80])
    fork.fit(X)
    assert (fork.revision_, client.get_model(model_id).revision, original.revision_) == (None, 2, 2)


def test_a_clone_stores_only_under_an_id_of_its_own(X, client, model_id):
    twin = clone(clone(PCA(2, model_id=model_id)))
    assert twin.fit(X).model_id == model_id
    twin.set_params(model_id=f"{model_id}-own").fit(X)
    assert [info.id for info in client.list_models(prefix=model_id)] == [f"{model_id}-own"]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("change", ["grow", "replace", "delete"])
def test_it_answers_from_its_own_revision(X, client, model_id, method, change):
    ours = getattr(PCA(2, model_id=model_id), method)(X[:50])
    if change == "grow":
        client.partial_fit(model_id, X[50:] * 9)
    elif change == "replace":
        client.fit(model_id, X[:, :3], replace=True)
    else:
        client.delete_model(model_id)
    assert_has_learned(ours, X[:50])


def test_fit_overwrites_only_its_own_rows(X, client, model_id):
    ours = PCA(2, model_id=model_id).fit(X[:50]).partial_fit(X[50:]).fit(X[:60])
    with pytest.raises(streampca.AlreadyExistsError):
        PCA(2, model_id=model_id).fit(X)
    client.partial_fit(model_id, X[60:70])
    with pytest.raises(streampca.AlreadyExistsError):
        ours.fit(X)
    with pytest.raises(streampca.AlreadyExistsError):
        ours.partial_fit(X[70:80]).fit(X)
    assert_has_learned(ours, X[:80])
    assert ours.set_params(replace=True).fit(X).revision_ == client.get_model(model_id).revision


def test_partial_fit_goes_on_with_an_existing_model(X, client, model_id):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    client.fit(model_id, frame[:50], n_components=2)
    with pytest.raises(streampca.InvalidArgumentError, match="same order"):
        PCA(2, model_id=model_id).partial_fit(frame[list("fedcba")])
    ours = PCA(2, model_id=model_id).partial_fit(frame[50:90]).partial_fit(frame[90:])
    assert_has_learned(ours, frame)
    assert_array_equal(ours.components_, client.get_model(model_id).components)


def test_what_is_stored_keeps_the_options_and_the_signs(X, client, model_id):
    assert PCA("mle", model_id=model_id).fit(X).n_components_ == 5
    assert client.get_model(model_id).options.n_components == 5
    ours = PCA(0.9).fit(X)
    ours.components_[0] *= -1
    model = ours.publish(model_id, replace=True)
    assert model.options.n_components == 0.9
    assert_allclose(client.transform(model_id, X), ours.transform(X), atol=1e-9)


def test_no_server_is_started_and_a_pickle_outlives_its_process(X, tmp_path):
    np.save(tmp_path / "X.npy", X)
    script = """
import pathlib, pickle, numpy, psutil
from streampca.sklearn import PCA
X = numpy.load("X.npy")
PCA().fit(X)
pathlib.Path("pickle").write_bytes(pickle.dumps(PCA(2).partial_fit(X[:50])))
print(len(psutil.Process().children()))
"""
    environment = os.environ | {"STREAMPCA_SERVER": "", "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"0\n", b"")
    assert {each.name for each in tmp_path.iterdir()} == {"X.npy", "pickle"}

    ours = pickle.loads((tmp_path / "pickle").read_bytes())
    assert_has_learned(ours.set_params(server=f"unix:{tmp_path}/absent"), X[:50])
    assert_has_learned(ours.set_params(server=None).partial_fit(X[50:]), X)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_unreachable_server_is_an_error(X, tmp_path, monkeypatch, method):
    monkeypatch.setenv("STREAMPCA_SERVER", f"unix:{tmp_path}/absent")
    ours = PCA()
    with pytest.raises(streampca.UnavailableError, match="absent"):
        getattr(ours, method)(X)
    assert not hasattr(ours, "n_features_in_")
