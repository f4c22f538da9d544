import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import streampca
from streampca.dask import inverse_transform, transform
from tests.dask.clusters import LAYOUTS, named, never_read
from tests.support.data import correlated
from tests.support.oracles import assert_near, full_svd

X = correlated(600, 6)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_there_and_back(pca, model_id, layout):
    options = {"n_components": 3, "whiten": True, "standardize": True}
    model, expected, lazy = pca.fit(model_id, X, **options), full_svd(X, **options), layout(X)
    scores = transform(model, lazy)
    assert type(scores) is type(lazy)
    assert scores.shape[1] == 3
    assert_near(scores.compute(), expected.transform(X))
    back = inverse_transform(model, scores).compute()
    assert_near(back, expected.inverse_transform(expected.transform(X)))


def test_nothing_is_read_until_it_is_asked_for(pca, model_id):
    model = pca.fit(model_id, X[:, :3], n_components=2)
    scores = transform(model, never_read())
    assert (scores.shape, inverse_transform(model, scores).shape) == ((100, 2), (100, 3))


def test_a_frame_keeps_its_index_and_is_matched_by_name(pca, model_id):
    frame = named(X)
    model = pca.fit(model_id, frame)
    lazy = dd.from_pandas(frame[np.roll(frame.columns, 2)], 5)
    scores = transform(model, lazy)
    assert scores.divisions == lazy.divisions
    expected = pd.DataFrame(full_svd(X).transform(X), frame.index, [f"pc{n}" for n in range(1, 7)])
    pd.testing.assert_frame_equal(scores.compute(), expected, check_freq=False, atol=1e-10, rtol=0)
    back = inverse_transform(model, scores[list(np.roll(scores.columns, 2))]).compute()
    pd.testing.assert_frame_equal(back, frame, check_freq=False, atol=1e-10, rtol=0)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_it_answers_as_the_server_does_where_columns_have_no_variance(
    pca, model_id, whiten, standardize, dtype
):
    rows = np.column_stack([X + 1e6, np.full(len(X), 7), X[:, 0] + 1e6])
    model = pca.fit(model_id, rows, whiten=whiten, standardize=standardize)
    new = np.tile(rows + np.random.default_rng(0).normal(size=rows.shape), (20, 1)).astype(dtype)
    tolerance = 2e-7 if dtype == "float32" else 1e-12
    lazy, served = transform(model, da.from_array(new, (9000, -1))), pca.transform(model_id, new)
    assert lazy.dtype == lazy.compute().dtype == served.dtype
    assert_near(lazy.compute(), served, tolerance)
    anywhere = np.random.default_rng(1).normal(size=served.shape) * 1e6
    back = inverse_transform(model, da.from_array(anywhere)).compute()
    assert_near(back, pca.inverse_transform(model_id, anywhere), 1e-12)


def test_skipped_rows_keep_their_places(pca, model_id):
    model = pca.fit(model_id, X, n_components=2, missing="skip")
    rows = X.copy()
    rows[[5, 410], 3] = np.nan
    expected = full_svd(X, n_components=2).transform(X)
    expected[[5, 410]] = np.nan
    lazy = transform(model, da.from_array(rows, 100))
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-10)
    assert lazy.compute().gaps.skipped_rows == 2
    assert np.isnan(inverse_transform(model, lazy).compute()).sum() == 12
    assert transform(model, dd.from_pandas(named(rows), 6)).compute().attrs["revision"] == 1


def test_a_model_that_imputes_takes_complete_rows_only(pca, model_id):
    model = pca.fit(model_id, X, missing="impute")
    assert_near(transform(model, da.from_array(X, 100)).compute(), full_svd(X).transform(X))
    rows = X.copy()
    rows[410, 3] = np.nan
    with pytest.raises(streampca.Error, match="partition 4: row 10, column 3 is nan; only the"):
        transform(model, da.from_array(rows, 100)).compute()


@pytest.mark.parametrize("layout", ["a grid", "a frame"])
def test_revisions_are_never_mixed_up(pca, model_id, layout):
    lazy, first = LAYOUTS[layout](X), pca.fit(model_id, X)
    second = pca.fit(model_id, X[::-1] * 2, replace=True)
    difference = transform(first, lazy) - transform(second, lazy)
    assert_near(difference.compute(), full_svd(X).transform(X) - full_svd(X * 2).transform(X))
    with pytest.raises(streampca.InvalidArgumentError, match=r"from revision 1 .* not revision 2"):
        inverse_transform(second, transform(first, lazy)).compute()


def test_scores_of_two_revisions_join_to_a_plain_array(pca, model_id):
    models = [pca.fit(model_id, X, replace=True) for _ in range(2)]
    joined = da.concatenate([transform(model, da.from_array(X, 200)) for model in models])
    assert type(joined.compute()) is np.ndarray


@pytest.mark.parametrize("as_frame", [False, True])
def test_computed_scores_invert_after_their_revision_is_gone(address, model_id, as_frame):
    rows = correlated(40, 3)
    lazy = da.from_array(rows, (10, 3))
    with streampca.Client(address) as pca:
        model = pca.fit(model_id, rows)
        scores = transform(model, dd.from_dask_array(lazy) if as_frame else lazy)
        pca.fit(model_id, rows**2, replace=True)
        pca.delete_revision(model_id, model.revision)
        restored = pca.inverse_transform(model_id, scores.compute(scheduler="synchronous"))
    np.testing.assert_allclose(restored, rows, atol=1e-10)
