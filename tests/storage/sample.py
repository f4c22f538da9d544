"""A small store with some of everything, and what must be found in it.

`python -m tests.storage.sample` writes it to kept/format-N/, where it stays unchanged for good.
The rows come from integer arithmetic, so no release of NumPy can alter them.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import streampca
from streampca_server.storage.schema import FORMAT_VERSION
from tests.rpc import raw
from tests.sensors.oracles import assert_learned, assert_statistics, faded, lagged, statistics
from tests.sensors.oracles import statistics_in as reported
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b, assert_near, assert_same_model, full_svd
from tests.support.servers import Server

KEPT = Path(__file__).with_name("kept")
NAMES = "flow", "heat", "load"


def rows_of(n_rows, n_columns):
    noise = [pow(7, 100 + index, 1009) for index in range(n_rows * n_columns)]
    return np.reshape(noise, (n_rows, n_columns)).cumsum(axis=1) / 64


TALL, WIDE = rows_of(60, 3), rows_of(8, 40)
TURNING = np.array([[10.0, -9], [-10, 9], [9, -11], [-9, 11]])


def fill(server):
    with streampca.Client(server.address) as pca:
        options = {"n_components": 2, "standardize": True, "whiten": True}
        pca.fit("fitted", TALL, feature_names=NAMES, request_id="the-fit", **options)
        pca.fit("wide", WIDE[:4])
        pca.partial_fit("wide", WIDE[4:6])
        pca.fit("turned", TURNING[:2])
        pca.partial_fit("turned", TURNING[2:])
        pca.get_model("turned")
        with pca.stream("streamed", n_components=2) as stream:
            stream.send(TALL[:30])
        pca.tag("streamed", "approved")
        pca.partial_fit("streamed", TALL[30:40], request_id="as-moments")
        raw.add(server.stub(), "streamed", TALL[40:42])
        pca.partial_fit("lagged", TALL[:40], lags=2, half_life=25)
        for sequence in (1, 2):
            raw.add(server.stub(), "produced", B, producer_id="sensor", sequence=sequence)
        for _ in range(3):
            pca.partial_fit("deleted", B)
        pca.delete_model("deleted")


def check(server):
    """Compare with answers worked out from the rows, and go on writing."""
    with streampca.Client(server.address) as pca:
        listed = [info.id for info in pca.list_models()]
        assert listed == ["fitted", "lagged", "produced", "streamed", "turned", "wide"]
        for step in (_fitted, _streamed, _wide_and_lagged, _signs_and_numbers):
            step(pca)
        repeat, new = (
            raw.add(server.stub(), "produced", B, producer_id="sensor", sequence=n) for n in (2, 3)
        )
        assert (repeat.duplicate, new.duplicate) == (True, False)
        assert_is_model_of_b(pca.get_model("produced"), copies=3)


def _fitted(pca):
    expected = full_svd(TALL, n_components=2, standardize=True, whiten=True)
    assert_same_model(model := pca.get_model("fitted"), expected)
    assert tuple(model.feature_names) == NAMES
    assert_near(pca.transform("fitted", TALL), expected.transform(TALL))
    assert pca.fit("fitted", TALL, request_id="the-fit").revision == 1


def _streamed(pca):
    assert_same_model(
        pca.get_model("streamed", tag="approved"), full_svd(TALL[:30], n_components=2)
    )
    assert_near(pca.get_covariance("streamed", tag="approved"), np.cov(TALL[:30].T))
    assert_learned(pca, "streamed", TALL[:42])
    assert_statistics(reported(pca.score("streamed", TALL)), statistics(TALL, TALL[:42], 2))
    pca.partial_fit("streamed", TALL[30:40], request_id="as-moments")
    pca.partial_fit("streamed", TALL[42:])
    assert_learned(pca, "streamed", TALL)


def _wide_and_lagged(pca):
    assert_learned(pca, "wide", WIDE[:6])
    pca.partial_fit("wide", WIDE[6:])
    assert_learned(pca, "wide", WIDE)
    pca.partial_fit("lagged", TALL[40:])
    assert_learned(pca, "lagged", lagged(TALL, 2)[2:], faded(58, 25))


def _signs_and_numbers(pca):
    # A Fit on these rows would give the opposite sign.
    pca.partial_fit("turned", TURNING)
    assert_near(pca.get_model("turned").components[0], -full_svd(TURNING).components[0])
    as_fitted = pca.get_model("turned", revision=1)
    assert_near(as_fitted.components[0], TURNING[0] / np.hypot(10, 9))
    with pytest.raises(streampca.NotFoundError):
        pca.get_model("deleted")
    assert pca.partial_fit("deleted", B).revision > 3


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with Server(Path(scratch)) as running:
            fill(running)
        shutil.copytree(running.store, KEPT / f"format-{FORMAT_VERSION}")
