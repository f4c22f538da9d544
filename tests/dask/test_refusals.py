import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest

import streampca
from streampca.dask import fit, inverse_transform, transform
from tests.dask.clusters import named, never_read, of_unknown_lengths
from tests.support.data import correlated

X = correlated(600, 6)


@pytest.fixture(params=["fit", "transform"])
def consume(request, pca, model_id):
    """Reads all of a collection, one way or the other."""

    def run(lazy, like):
        if request.param == "fit":
            return fit(pca, model_id, lazy)
        return transform(pca.fit(model_id, like), lazy).compute()

    return run


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("chunks", [(100, -1), (100, 4)])
def test_a_bad_value_in_an_array_is_located(consume, value, chunks):
    rows = X.copy()
    rows[342, 5] = value
    with pytest.raises(streampca.InvalidArgumentError, match="partition 3: row 42, column 5 is"):
        consume(da.from_array(rows, chunks), X)


def test_a_bad_value_is_located_in_chunks_that_had_to_be_cut(consume):
    rows = np.random.default_rng(0).normal(size=(80_000, 32))
    like, rows[79_000, 7] = rows[:100].copy(), np.nan
    with pytest.raises(streampca.InvalidArgumentError, match="partition 1: row 39000, column 7 "):
        consume(da.from_array(rows, (40_000, 8)), like)


def test_a_bad_value_in_files_is_located(consume, tmp_path):
    frame = named(X)
    frame.iloc[342, 1] = np.nan
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    with pytest.raises(streampca.Error, match=r"partition 3: row 42, column 1 \('x1'\) is nan"):
        consume(dd.read_parquet(tmp_path)[["x0", "x1"]], named(X)[["x0", "x1"]])


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (X, {}, "got a ndarray; give a 2-D Dask array"),
        (never_read((100,)), {}, "got a 1-D Dask array"),
        (never_read((100, 0)), {}, "got 0 columns"),
        (never_read((100, 200_000)), {}, "got 200,000 columns"),
        (never_read((100_000, 100_000)), {}, "limit of 1 GiB"),
        (never_read().astype(complex), {}, "only real numbers"),
        (dd.from_pandas(named(X).assign(note="a"), 2), {}, "do not hold real numbers: 'note'"),
        (never_read(), {"n_components": 4}, "the rows have 3 columns"),
        (never_read(), {"lags": 1}, "cannot be summarized apart"),
        (never_read(), {"missing": "impute"}, "cannot be summarized apart"),
        (never_read(), {"feature_names": ["a"]}, "1 feature names for 3 columns"),
        (never_read(), {"request_id": ""}, "the request ID is ''"),
        (never_read(), {"sample_weight": [1, 2]}, "2 weights for 100 rows"),
        (never_read(), {"sample_weight": da.ones(101)}, "101 weights for 100 rows"),
        (never_read(), {"sample_weight": da.ones((100, 2))}, "has 2 dimensions"),
        (da.ones((0, 3)), {}, "got no rows"),
        (da.full((9, 3), np.nan, chunks=2), {"missing": "skip"}, "all 9 rows have gaps"),
        (
            da.from_array(X, 100),
            {"sample_weight": np.where(np.arange(600) == 205, -1, 1)},
            "partition 2: the weight of row 5 is -1",
        ),
        (
            of_unknown_lengths(X, 300),
            {"sample_weight": of_unknown_lengths(np.ones(600), ((200, 400),))},
            r"partition \d: got weights of shape",
        ),
    ],
)
def test_a_fit_that_cannot_succeed_stores_nothing(pca, model_id, data, arguments, message):
    with pytest.raises(streampca.Error, match=message):
        fit(pca, model_id, data, **arguments)
    assert not pca.list_models(prefix=model_id)


def test_a_server_that_would_refuse_does_so_before_the_work(start_server, monkeypatch):
    token = "r" * 20
    monkeypatch.setenv("STREAMPCA_TOKENS", f"read:{token}")
    server = start_server()

    def attempt(token):
        credentials = streampca.Credentials(token=token)
        with streampca.Client(server.address, credentials=credentials, retry_for=0) as client:
            fit(client, "m", never_read(), replace=True)

    with pytest.raises(streampca.UnauthenticatedError):
        attempt(None)
    with pytest.raises(streampca.PermissionDeniedError):
        attempt(token)
    server.stop()
    with pytest.raises(streampca.UnavailableError):
        attempt(token)


def test_a_transform_that_cannot_succeed_is_refused_at_once(pca, model_id):
    model = pca.fit(model_id, named(X), n_components=2)
    with pytest.raises(streampca.InvalidArgumentError, match="got 3 columns; expected 6"):
        transform(model, never_read())
    with pytest.raises(streampca.InvalidArgumentError, match="got 3 columns; expected 2"):
        inverse_transform(model, never_read())
    with pytest.raises(streampca.InvalidArgumentError, match="missing: 'x0'; unknown: 'y'"):
        transform(model, dd.from_pandas(named(X).rename(columns={"x0": "y"})))
    with pytest.raises(streampca.FailedPreconditionError, match="has lags"):
        transform(pca.fit(model_id, X[:, :3], lags=1, replace=True), never_read())
    with pytest.raises(TypeError, match="give the Model"):
        transform(model_id, never_read())
    with pytest.raises(TypeError, match=r"give a streampca\.Client"):
        fit(pca.address, model_id, never_read())


def test_scores_too_large_for_their_type_are_refused(pca, model_id):
    model = pca.fit(model_id, X * 1e-30, whiten=True)
    with pytest.raises(streampca.Error, match="partition 0: the answer for row 0 is too large"):
        transform(model, da.full((5, 6), 1e20, dtype="float32")).compute()


@pytest.mark.parametrize("absent", ["dask", "distributed", "pandas", "pyarrow"])
def test_a_missing_extra_is_named(absent):
    program = f"import sys; sys.modules[{absent!r}] = None; import streampca.dask"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install '.[dask]'" in ended.stderr.splitlines()[-1]
