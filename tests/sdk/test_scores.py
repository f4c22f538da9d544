"""What comes back: the caller's kind of container, which remembers its revision."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import streampca
from tests.support.data import B, correlated
from tests.support.oracles import assert_near
from tests.support.proxy import Proxy


@pytest.fixture
def move_on(pca, model_id):
    """Turns and shifts the model, and serves the new revision."""

    def move_on():
        pca.partial_fit(model_id, B * [9, 1] + 50)
        return pca.transform(model_id, B)

    return move_on


@pytest.mark.parametrize(
    "handle",
    [
        lambda rows: rows,
        lambda rows: rows[1:3],
        lambda rows: rows[2],
        lambda rows: rows[[3, 0]],
        lambda rows: rows.astype(np.float32),
        lambda rows: rows * 2,
        copy.deepcopy,
        lambda rows: pickle.loads(pickle.dumps(rows[::2])),
    ],
    ids=["whole", "slice", "row", "picked", "cast", "scaled", "copied", "pickled"],
)
def test_scores_invert_with_their_own_revision(pca, model_id, move_on, handle):
    revision = pca.fit(model_id, B).revision
    scores = handle(pca.transform(model_id, B))
    assert move_on().revision > revision
    assert isinstance(scores, streampca.Scores)
    assert (scores.model_id, scores.revision) == (model_id, revision)
    assert_near(pca.inverse_transform(model_id, scores), handle(B), 1e-7)


def test_scores_outlive_a_replacing_fit(pca, model_id):
    scores = pca.fit_transform(model_id, B, whiten=True)
    pca.fit(model_id, np.eye(3), replace=True)
    assert_near(pca.inverse_transform(model_id, scores), B)


def test_bare_or_mixed_scores_are_never_guessed_at(pca, model_id, move_on):
    old = pca.fit_transform(model_id, B)
    new = move_on()
    for scores in (old.tolist(), np.asarray(old), (old + new) / 2, np.vstack([old, new])):
        with pytest.raises(streampca.FailedPreconditionError, match="more than one revision"):
            pca.inverse_transform(model_id, scores)
    assert_near(pca.inverse_transform(model_id, old.tolist(), revision=old.revision), B)
    assert_near(pca.inverse_transform(model_id, new.tolist(), tag="latest"), B)


def test_scores_of_another_model_are_refused(pca, model_id):
    pca.fit(model_id, B)
    foreign = pca.fit_transform(f"{model_id}-other", B)
    with pytest.raises(streampca.InvalidArgumentError, match=f"{model_id}-other"):
        pca.inverse_transform(model_id, foreign)


def test_scores_are_an_ordinary_writable_array(pca, model_id):
    scores = pca.fit_transform(model_id, B)
    assert type(scores.max()) is np.float64
    scores[:, 1] = 0
    restored = pca.inverse_transform(model_id, scores)
    restored += 1
    assert type(restored) is np.ndarray
    assert_near(restored, [[7, 9], [-5, -7], [1, 1], [1, 1]])


def test_a_pandas_frame_comes_back_with_its_index(pca, model_id, move_on, frame):
    scores = pca.fit_transform(model_id, frame)
    move_on()
    assert list(scores.columns) == ["pc1", "pc2"]
    assert frame.attrs == {}
    for same in (scores, scores[["pc2", "pc1"]], pickle.loads(pickle.dumps(scores))):
        assert_frame_equal(pca.inverse_transform(model_id, same), frame)
    assert_frame_equal(pca.inverse_transform(model_id, scores[1:3]), frame[1:3])
    assert_series_equal(pca.inverse_transform(model_id, scores.iloc[2]), frame.iloc[2])


def test_a_series_is_one_row(pca, model_id, move_on, frame):
    pca.fit(model_id, frame)
    scores = pca.transform(model_id, frame.iloc[0][["load", "temp"]])
    move_on()
    assert_series_equal(scores, pd.Series({"pc1": 10.0, "pc2": 0}, name=frame.index[0]))
    assert_series_equal(pca.inverse_transform(model_id, scores), frame.iloc[0])


@pytest.mark.parametrize("n_rows", [2, 4])
def test_a_polars_frame_comes_back_as_one(pca, model_id, move_on, n_rows):
    frame = pl.DataFrame(B, schema=["temp", "load"])
    pca.fit(model_id, frame)
    scores = pca.transform(model_id, frame[:n_rows])
    move_on()
    restored = pca.inverse_transform(model_id, scores)
    assert (scores.columns, restored.columns) == (["pc1", "pc2"], ["temp", "load"])
    assert_near(restored.to_numpy(), B[:n_rows])


def test_no_rows_give_no_scores(pca, model_id):
    pca.fit(model_id, B, n_components=1)
    scores = pca.transform(model_id, B[:0])
    assert scores.shape == (0, 1)
    assert pca.inverse_transform(model_id, scores).shape == (0, 2)


def test_an_array_forgets_its_revision_when_scores_of_another_are_put_in(pca, model_id, move_on):
    scores = pca.fit_transform(model_id, B)
    scores[:2] = scores[2:]
    assert scores.revision == 1
    scores[:2][:] = move_on()[:2]
    with pytest.raises(streampca.FailedPreconditionError, match="more than one revision"):
        pca.inverse_transform(model_id, scores)


@pytest.fixture
def expire(pca, model_id):
    """Makes the server let go of the revision that is now the latest."""

    def expire():
        old = pca.get_model(model_id)
        pca.partial_fit(model_id, np.arange(8.0).reshape(4, 2) ** 3)
        pca.get_model(model_id)
        pca.delete_revision(model_id, old.revision)

    return expire


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "options",
    [{}, {"whiten": True, "standardize": True, "n_components": 1}, {"lags": 1, "missing": "skip"}],
    ids=["plain", "scaled", "lags and gaps"],
)
def test_scores_invert_alike_once_their_revision_is_gone(pca, model_id, expire, options):
    rows = pd.DataFrame(correlated(30, 2), columns=["temp", "load"])
    pca.partial_fit(model_id, rows, **options)
    rows.iloc[5, 0] = np.nan if "missing" in options else 0
    array, frame, polars = (
        pca.transform(model_id, each)
        for each in (rows.to_numpy(np.float32), rows, pl.DataFrame(rows.to_dict("list")))
    )
    held = [array, array[3:9].copy(), array[0], pickled(array)]
    held += [frame, frame.iloc[3:9].copy(), frame.iloc[0], pd.concat([frame] * 2), pickled(frame)]
    held += [polars, polars[3:9], polars.clone(), polars.select(polars.columns[::-1])]
    before = [pca.inverse_transform(model_id, each) for each in held]
    expire()
    for scores, expected in zip(held, before, strict=True):
        found = pca.inverse_transform(model_id, scores)
        assert repr(found) == repr(expected)
        np.testing.assert_allclose(np.asarray(found), np.asarray(expected), 1e-12, strict=True)
    plain = pca.inverse_transform(model_id, frame.to_numpy(), revision=polars.revision)
    np.testing.assert_allclose(plain, before[4], 1e-12)
    assert json.loads(json.dumps(frame.attrs))["revision"] == 1


def test_scores_without_their_revision_on_the_server_are_still_checked(pca, model_id, expire):
    pca.partial_fit(model_id, B)
    scores = pca.transform(model_id, B)
    expire()
    with pytest.raises(streampca.InvalidArgumentError, match="has 2 components"):
        pca.inverse_transform(model_id, scores[:, :1])
    with pytest.raises(streampca.InvalidArgumentError, match="is nan"):
        pca.inverse_transform(model_id, scores * np.nan)
    pca.fit(other := f"{model_id}-other", B)
    with pytest.raises(streampca.NotFoundError):
        pca.inverse_transform(other, scores, revision=pca.transform(model_id, B).revision)
    pca.delete_model(model_id)
    with pytest.raises(streampca.NotFoundError, match="no model"):
        pca.inverse_transform(model_id, scores)


def test_a_revisions_model_comes_once_and_only_from_its_own_store(address, start_server, model_id):
    second = start_server()
    with Proxy(address) as proxy, streampca.Client(proxy.address, retry_for=20) as pca:
        pca.fit(model_id, B)
        one, same = (
            pca.transform(model_id, rows).revision for rows in (B, np.tile(B, (20_000, 1)))
        )
        assert one.model is same.model
        proxy.target = second.address
        proxy.cut_all()
        pca.fit(model_id, B + 1)
        other = pca.transform(model_id, B).revision
    assert (one, other) == (1, 1)
    assert_near(other.model.mean, [1, 1])
