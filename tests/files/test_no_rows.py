"""Model files and pickles hold no training row, and their copies still alarm and learn alike."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import streampca
from streampca.sklearn import PCA
from tests.sensors.oracles import assert_learned
from tests.support.synthetic import process, with_gaps

LIMITS = "t2_limit", "spe_limit", "residual_limit", "distance_limit"


@pytest.fixture(scope="module")
def client(address):
    with streampca.Client(address) as client:
        yield client


def exported(client, model_id, **choice):
    client.export_model(model_id, file := io.BytesIO(), **choice)
    return file.getvalue()


def values_in(data, rows):
    """How many of the rows' values are in these bytes, at any alignment."""
    found = [np.frombuffer(data, np.uint64, (len(data) - at) // 8, at) for at in range(8)]
    return int(np.isin(rows[~np.isnan(rows)].view(np.uint64), np.concatenate(found)).sum())


def assert_alarm_alike(client, model_id, other_id, rows):
    for rate in (0.01, 1e-4):
        ours, theirs = (
            client.score(each, rows, false_alarm_rate=rate) for each in (model_id, other_id)
        )
        assert_allclose(ours.distance, theirs.distance, rtol=1e-6)
        for name in LIMITS:
            assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-6)


@pytest.mark.parametrize(
    ("n", "d", "kind", "options"),
    [
        (1500, 6, {"tail": 4}, {"n_components": 3}),
        (6000, 6, {"tail": 4}, {"standardize": True}),
        (400, 5, {"memory": 0.995}, {"n_components": 2}),
        (900, 4, {"tail": 4}, {"lags": 2, "half_life": 100}),
        (500, 5, {"tail": 4}, {"missing": "impute"}),
        (40, 90, {}, {"n_components": 5}),
    ],
)
def test_a_file_has_no_row_and_gives_the_same_limits(client, model_id, n, d, kind, options):
    draw = process(d, 0, **kind)
    rows = with_gaps(draw(n), 0.05 if "missing" in options else 0, 0)
    client.partial_fit(model_id, rows, **options)
    data = exported(client, model_id)
    assert values_in(data, rows) == 0
    assert values_in(exported(client, model_id, include_rows=True), rows) > 0
    copy = client.import_model(f"{model_id}-copy", io.BytesIO(data)).id
    second = client.import_model(f"{model_id}-second", io.BytesIO(exported(client, copy))).id
    for each in (copy, second):
        assert_alarm_alike(client, model_id, each, draw(50))


@pytest.mark.parametrize(("n", "d"), [(60, 4), (6000, 4), (30, 40)])
def test_a_copy_still_sees_past_a_typo(client, model_id, n, d):
    rows = 10 + process(d, 6)(n)
    rows[n - 5, 1] *= 100
    client.fit(model_id, rows)
    data = exported(client, model_id)
    assert values_in(data, rows) == 0
    copy = client.import_model(f"{model_id}-copy", io.BytesIO(data)).id
    assert_alarm_alike(client, model_id, copy, rows[-10:])
    assert client.score(copy, rows[n - 5]).alarm.all()


def test_a_copy_keeps_its_rate_on_heavy_tails_while_it_goes_on_learning(start_server):
    draw, server = process(6, 1, tail=3), start_server()
    rows, fresh = draw(6000), draw(20_000)
    with streampca.Client(server.address) as client:
        client.fit("original", rows[:2000])
        client.import_model("copy", io.BytesIO(exported(client, "original")))
        for start, stop in ((2000, 2030), (2030, 2500), (2500, 6000)):
            client.partial_fit("copy", rows[start:stop])
            server.restart()
            # The Gaussian limit would alarm on over 4%.
            assert 0.004 < client.score("copy", fresh).alarm.mean() < 0.02
        assert_learned(client, "copy", rows)


def test_a_merge_in_another_column_order_keeps_the_calibration(client, model_id):
    draw, names = process(4, 2, memory=0.995), list("abcd")
    client.fit(model_id, draw(400), feature_names=names)
    copy = client.import_model(f"{model_id}-copy", io.BytesIO(exported(client, model_id))).id
    client.partial_fit(
        empty := f"{model_id}-empty", np.zeros(4), feature_names=names[::-1], sample_weight=[0]
    )
    merged = client.merge(f"{model_id}-merged", [empty, copy]).id
    assert_alarm_alike(client, model_id, merged, dict(zip(names, 3 * draw(50).T, strict=True)))


def test_a_wide_factor_is_on_its_principal_axes(client, model_id):
    rows = process(50, 3)(12)
    client.fit(model_id, rows)
    factor = np.load(io.BytesIO(exported(client, model_id)))["scatter"]
    _, sizes, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    assert_allclose(np.abs(factor), np.abs(sizes[:11, None] * axes[:11]), atol=1e-9)
    # In the stored factor, two rows differ by just what two training rows do.
    kept = np.load(io.BytesIO(exported(client, model_id, include_rows=True)))["scatter"]
    differences = (rows[:, None] - rows)[~np.eye(12, dtype=bool)]
    assert cdist(np.diff(kept, axis=0), differences).min() < 1e-9
    assert cdist(np.diff(factor, axis=0), differences).min() > 0.1


@pytest.mark.parametrize("wild", [0, 2**31 - 1])
def test_the_factor_of_dependent_columns_does_not_hold_the_last_row(client, model_id, wild):
    rows = process(15, 5)(301)
    rows = np.column_stack([rows, rows[:, 0] + rows[:, 1]])
    rows[7] += wild * np.append(np.ones(15), 2)
    client.fit(model_id, rows[:-1])
    client.partial_fit(model_id, rows[-1])

    def nearest(**choice):
        factor = np.load(io.BytesIO(exported(client, model_id, **choice)))["scatter"]
        last = (rows[-1] - rows[:-1].mean(axis=0)) * np.sqrt(300 / 301)
        return cdist(factor, [last, -last]).min()

    assert nearest(include_rows=True) < 1e-6
    assert nearest() > 0.1


@pytest.mark.parametrize(("n", "d"), [(1500, 6), (30, 80)])
def test_a_pickled_estimator_has_no_row_and_publishes_the_same_limits(client, model_id, n, d):
    draw = process(d, 4, tail=4)
    rows, more = draw(n), draw(10)
    original = PCA(3, server=client.address).fit(rows)
    data = pickle.dumps(original)
    assert values_in(data, rows) == 0
    original.publish(model_id)
    pickle.loads(data).publish(f"{model_id}-copy")
    assert_alarm_alike(client, model_id, f"{model_id}-copy", more)
    pickle.loads(pickle.dumps(original.partial_fit(more))).publish(f"{model_id}-later")
    assert_learned(client, f"{model_id}-later", np.vstack([rows, more]))
