"""Every version must open the files in kept/, which earlier ones wrote. Never rewrite one."""

import io
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import streampca
from tests.cli.running import COMMAND, environment
from tests.files.sample import FRAME, KEPT, attributes
from tests.sensors.oracles import assert_learned, faded, lagged
from tests.storage import sample as store
from tests.storage.sample import NAMES, TALL, WIDE
from tests.support.oracles import assert_near, assert_same_model, full_svd
from tests.support.servers import Server

FITTED = full_svd(TALL, n_components=2, standardize=True, whiten=True)


@pytest.fixture(params=sorted(KEPT.iterdir()), ids=lambda path: path.name)
def kept(request):
    return request.param


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Of the store that the files came from."""
    home = tmp_path_factory.mktemp("kept")
    copy = shutil.copytree(store.KEPT / "format-1", home / "store")
    with Server(home, store=copy) as server, streampca.Client(server.address) as client:
        yield client


def load(kept, name):
    with (kept / f"{name}.pickle").open("rb") as file:
        return pickle.load(file)


def assert_holds(found, recorded):
    """A later version may add attributes, and must keep each one that was recorded."""
    if isinstance(recorded, dict):
        for name, value in recorded.items():
            assert_holds(found[name], value)
    else:
        np.testing.assert_equal(found, recorded)


def test_model_files_answer_and_go_on_learning(client, kept, model_id):
    def imported(name):
        return client.import_model(model_id, kept / f"{name}.npz", replace=True)

    assert_same_model(model := imported("fitted"), FITTED)
    assert model.feature_names == NAMES
    assert_near(client.transform(model_id, TALL), FITTED.transform(TALL))
    imported("streamed")
    assert client.score(model_id, TALL).distance_limit == pytest.approx(
        client.score("streamed", TALL).distance_limit, rel=1e-9
    )
    client.partial_fit(model_id, TALL[42:])
    assert_learned(client, model_id, TALL)
    imported("wide")
    client.partial_fit(model_id, WIDE[6:])
    assert_learned(client, model_id, WIDE)
    imported("lagged")
    client.partial_fit(model_id, TALL[40:])
    assert_learned(client, model_id, lagged(TALL, 2)[2:], faded(58, 25))


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_score_files_invert(client, kept, name):
    command = [*COMMAND, "inverse", "fitted", kept / name, "-o", "-"]
    text = subprocess.check_output(command, env=environment(STREAMPCA_SERVER=client.address))
    rows = pd.read_csv(io.BytesIO(text))
    assert tuple(rows.columns) == NAMES
    assert_near(rows.to_numpy(), FITTED.inverse_transform(FITTED.transform(TALL)))


def test_pickles_hold_every_attribute(kept):
    for name, recorded in json.loads((kept / "attributes.json").read_text()).items():
        assert_holds(attributes(each := load(kept, name)), recorded)
        assert_holds(attributes(pickle.loads(pickle.dumps(each))), recorded)


@pytest.mark.parametrize("name", ["model", "report", "scores", "scores_from_dask", "estimator"])
def test_a_pickle_loads_before_anything_is_imported(kept, name):
    program = "import pickle, sys; print(repr(pickle.load(sys.stdin.buffer)))"
    data = (kept / f"{name}.pickle").read_bytes()
    printed = subprocess.check_output([sys.executable, "-c", program], input=data)
    assert printed.decode().strip() == repr(load(kept, name))


def test_pickled_scores_invert_and_a_pickled_model_works(client, kept):
    expected = FITTED.inverse_transform(FITTED.transform(TALL))
    assert_near(client.inverse_transform("fitted", load(kept, "scores")), expected)
    assert_near(client.inverse_transform("fitted", load(kept, "scores_frame")), expected)
    assert_near(load(kept, "model").to_sklearn().transform(FRAME), FITTED.transform(TALL))


def test_pickled_estimators_answer_and_go_on_learning(kept):
    def assert_has_learned(estimator, rows, **options):
        expected = full_svd(rows, n_components=estimator.n_components, **options)
        assert_near(np.abs(estimator.transform(rows)), np.abs(expected.transform(np.array(rows))))

    options = {"standardize": True, "whiten": True}
    assert_has_learned(load(kept, "estimator"), FRAME[:40], **options)
    assert_has_learned(load(kept, "estimator").partial_fit(FRAME[40:]), FRAME, **options)
    assert_has_learned(load(kept, "estimator_wide").partial_fit(WIDE[6:]), WIDE)
    assert_has_learned(load(kept, "estimator_unsolved").partial_fit(TALL[1:]), TALL)
    stored = load(kept, "estimator_stored").set_params(server=None)
    assert_has_learned(stored.partial_fit(TALL[40:]), TALL)
    forgetting = load(kept, "estimator_forgetting").partial_fit(TALL[40:])
    assert_near(forgetting.mean_, np.average(TALL, axis=0, weights=faded(60, 25)))
    assert forgetting.components_.dtype == np.float32


def test_new_pickles_name_nothing_private(kept):
    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("streampca"):
                assert module in ("streampca", "streampca.sklearn", "streampca.dask")
                assert name in sys.modules[module].__all__
                found.add(name)
            return super().find_class(module, name)

    found = set()
    for path in kept.glob("*.pickle"):
        Recorder(io.BytesIO(pickle.dumps(load(kept, path.stem)))).load()
    assert {"PCA", "Model", "Report", "Scores", "Options", "NotFoundError"} <= found
