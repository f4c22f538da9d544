"""Nearly dependent columns and wild rows, by every route, against 60-digit arithmetic."""

import io
import subprocess
import sys
from functools import cache

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import streampca
import streampca.dask
from streampca._core.options import DEFAULTS
from streampca._core.state import Batch, summarize
from streampca._wire.chunks import write_chunks
from streampca.sklearn import PCA
from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.sensors.routes import RAW_ROUTES, SDK_ROUTES
from tests.support.oracles import assert_near, precise_variances

# Enough that the SDK sends the moments of the last batch.
N = 2700


def plant(n_rows, n_columns=5):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_columns))
    return 50 + causes + 0.1 * rng.normal(size=causes.shape)


def with_wild_row(rows, index):
    rows[index] = 2**31 - 1
    return rows


def rotated(n_rows, n_columns, smallest):
    rng = np.random.default_rng(1)
    axes = np.linalg.qr(rng.normal(size=(n_columns, n_columns))).Q
    return rng.normal(size=(n_rows, n_columns)) * np.geomspace(1, smallest, n_columns) @ axes


def one_hot(n_rows, *levels):
    rng = np.random.default_rng(2)
    return np.hstack([np.eye(count)[rng.integers(count, size=n_rows)] for count in levels])


# The rows, and the relative error that any variance may have.
CASES = {
    "spreads to 1e-3": (rotated(N, 6, 1e-3), 1e-9),
    "spreads to 1e-6": (rotated(N, 12, 1e-6), 1e-9),
    "spreads to 1e-9": (rotated(N, 6, 1e-9), 1e-6),
    "large offset": (rotated(N, 6, 1e-5) + 1.7e9, 1e-9),
    "mixed units": (rotated(N, 6, 1e-6) * np.geomspace(1e-8, 1e8, 6), 1e-9),
    "wild first row": (with_wild_row(plant(N), 0), 1e-6),
    "wild row sent alone": (with_wild_row(plant(N), 47), 1e-6),
    "wild middle row": (with_wild_row(plant(N), N // 2), 1e-6),
    "wild last row": (with_wild_row(plant(N), -1), 1e-6),
}
WEIGHTS = np.random.default_rng(3).uniform(0.5, 3, N) * (np.arange(N) % 7 != 3)
A_CASE_OF_EACH_KIND = ["large offset", "wild middle row"]


@cache
def variances_of(name):
    return precise_variances(CASES[name][0])


@pytest.fixture(scope="module")
def pca(address):
    with streampca.Client(address) as client:
        yield client


def merged(pca, stub, model_id, rows, weights=None, **options):
    parts = np.split(np.arange(len(rows)), [1, 47, 48, 300])
    sources = [f"{model_id}-{number}" for number in range(len(parts))]
    for source, part in zip(sources, parts, strict=True):
        own = None if weights is None else weights[part]
        pca.partial_fit(source, rows[part], sample_weight=own, **options)
    pca.merge(model_id, sources)


def by_dask(pca, stub, model_id, rows, weights=None, **options):
    own = None if weights is None else da.from_array(weights, 270)
    streampca.dask.fit(pca, model_id, da.from_array(rows, (270, -1)), sample_weight=own, **options)


def through_a_file(pca, stub, model_id, rows, weights=None, **options):
    """The copy goes on learning."""
    early, late = (None, None) if weights is None else np.split(weights, [-100])
    pca.fit(f"{model_id}-0", rows[:-100], sample_weight=early, **options)
    pca.export_model(f"{model_id}-0", file := io.BytesIO())
    pca.import_model(model_id, io.BytesIO(file.getvalue()))
    pca.partial_fit(model_id, rows[-100:], sample_weight=late)


ROUTES = [*SDK_ROUTES, *RAW_ROUTES[1:3], merged, by_dask, through_a_file]


@pytest.fixture
def models(pca, stub, model_id):
    """The model of some rows by each route, with the route's name."""

    def models(rows, weights=None, routes=ROUTES, **options):
        for route in routes:
            route(pca, stub, name := f"{model_id}-{route.__name__}", rows, weights, **options)
            yield route.__name__, pca.get_model(name)

    return models


@pytest.mark.parametrize("name", CASES)
def test_every_route_gives_every_variance(models, name):
    rows, tolerance = CASES[name]
    for route, model in models(rows):
        assert_allclose(model.explained_variance, variances_of(name), tolerance, err_msg=route)
        assert model.rank == rows.shape[1]
        assert_near(model.components @ model.components.T, np.eye(model.rank))


@pytest.mark.parametrize("name", A_CASE_OF_EACH_KIND)
def test_weights_and_standardizing(models, name):
    rows, tolerance = CASES[name]
    expected = precise_variances(rows, WEIGHTS, standardize=True)
    for route, model in models(rows, WEIGHTS, standardize=True):
        assert_allclose(model.explained_variance, expected, tolerance, err_msg=route)


@pytest.mark.parametrize("name", A_CASE_OF_EACH_KIND)
def test_a_half_life(models, name):
    rows, tolerance = CASES[name]
    expected = precise_variances(rows, 2 ** (-np.arange(N)[::-1] / 500))
    routes = [route for route in ROUTES if route is not merged]
    for route, model in models(rows, routes=routes, half_life=500):
        assert_allclose(model.explained_variance, expected, tolerance, err_msg=route)


@pytest.mark.parametrize("name", ["spreads to 1e-6", "wild middle row"])
@pytest.mark.parametrize("remote", [False, True])
def test_the_estimator(address, monkeypatch, name, remote):
    rows, tolerance = CASES[name]
    monkeypatch.delenv("STREAMPCA_SERVER", raising=False)
    server = address if remote else None
    stepwise = PCA(server=server)
    for batch in np.array_split(rows, 10):
        assert stepwise.partial_fit(batch).n_components_ == rows.shape[1]
    for estimator in (PCA(server=server).fit(rows), stepwise):
        assert_allclose(estimator.explained_variance_, variances_of(name), tolerance)


def test_single_rows_across_reads_compaction_and_restarts(start_server):
    server = start_server()
    # Each write costs the log 4 KiB of its 1 MiB.
    cases = {"wild": with_wild_row(plant(300), 20), "dependent": rotated(300, 6, 1e-6)}
    with streampca.Client(server.address) as pca:
        for index in range(300):
            for name, rows in cases.items():
                pca.partial_fit(name, rows[index])
                if index % 10 == 9:
                    pca.get_model(name)
    server.restart()
    with streampca.Client(server.address) as pca:
        for (name, rows), tolerance in zip(cases.items(), (1e-6, 1e-9), strict=True):
            found = pca.get_model(name).explained_variance
            assert_allclose(found, precise_variances(rows), tolerance)


@pytest.mark.parametrize("n_rows", [8, 16, 17, 18, 19])
@pytest.mark.parametrize("index", [0, 5])
def test_a_wild_row_among_few(pca, model_id, n_rows, index):
    rows = with_wild_row(plant(n_rows, 16), index)
    expected = precise_variances(rows)
    model = pca.fit(model_id, rows)
    assert model.rank == len(expected)
    # An SVD's error is a rounding of the largest singular value.
    errors = np.sqrt(model.explained_variance[: model.rank]) - np.sqrt(expected)
    assert np.abs(errors[1:]).max() < 2e-16 * np.sqrt(expected[0])


def test_the_smallest_components_whiten(pca, model_id):
    rows, _ = CASES["spreads to 1e-6"]
    pca.fit(model_id, rows, whiten=True)
    assert_near(np.cov(pca.transform(model_id, rows).T), np.eye(12), 1e-8)


def with_sum(rows):
    return np.c_[rows, rows.sum(axis=1), np.full(len(rows), 0.1)]


DEPENDENT = {
    "one-hot": (one_hot(N, 3, 5, 40), 45),
    "a sum": (with_sum(plant(N)), 5),
    "a sum of large offsets": (with_sum(plant(N) + 1e6), 5),
    "a sum of nearly dependent columns": (with_sum(rotated(N, 6, 1e-7)), 6),
    "one-hot beside a wild row": (np.c_[with_wild_row(plant(N), 9), one_hot(N, 4)], 8),
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_exact_dependence_adds_no_rank(models, name):
    rows, rank = DEPENDENT[name]
    for route, model in models(rows):
        assert model.rank == rank, route
        assert not model.explained_variance[rank:].any()


def test_the_rounding_of_a_senders_matrix_adds_no_rank(pca, stub, model_id):
    rows = rotated(N, 3, 1e-4) @ plant(3, 20)
    pca.fit(model_id, rows[:1000])
    raw.call(stub, "PartialFit", model_id=model_id, moments=raw.moments(rows[1000:2000]))
    assert pca.get_model(model_id).rank == 3
    pca.partial_fit(model_id, rows[2000:])
    assert pca.get_model(model_id).rank == 3


def test_a_senders_matrix_beside_a_wild_row(pca, stub, model_id):
    rows, tolerance = CASES["wild last row"]
    raw.call(stub, "Fit", model_id=model_id, moments=raw.moments(rows[:-1]))
    pca.partial_fit(model_id, rows[-1])
    found = pca.get_model(model_id).explained_variance
    assert_allclose(found, variances_of("wild last row"), tolerance)


def test_a_factor_in_many_messages_and_the_matrix_beside_it(pca, stub, model_id):
    rows = rotated(1000, 400, 1e-6)
    expected = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) ** 2 / 999
    assert_allclose(pca.fit(model_id, rows).explained_variance, expected, 1e-9)
    assert_allclose(pca.decompose(rows, n_components=5).explained_variance, expected[:5], 1e-9)

    # What a server that does not know the factor's fields reads.
    moments = summarize(Batch(rows))
    messages = [message for message, _ in write_chunks(pb.FitStreamRequest, moments, DEFAULTS)]
    messages[0].chunk.moments.ClearField("factor")
    chunks = [{"chunk": messages[0].chunk}]
    chunks += [{"chunk": {"more_scatter": each.chunk.more_scatter}} for each in messages[1:]]
    assert len(chunks) > 1
    raw.call(stub, "FitStream", raw.header(f"{model_id}-0"), *chunks, {"commit": {}})
    assert_near(pca.get_model(f"{model_id}-0").explained_variance, expected)


def test_well_conditioned_rows_need_no_scipy(address, model_id):
    program = f"""
import sys, numpy, streampca
rows = numpy.random.default_rng(0).normal(size=(5000, 6)) * [1, 1, 1e-9, 1e9, 0, 1]
with streampca.Client({address!r}) as pca:
    pca.fit({model_id!r}, iter([rows, rows]))
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
