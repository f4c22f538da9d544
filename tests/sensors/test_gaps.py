"""Each `missing` policy on every route, with exact counts."""

import grpc
import numpy as np
import pandas as pd
import polars as pl
import pytest

import streampca
from streampca import Gaps
from tests.rpc.raw import call, header, matrix
from tests.sensors.oracles import (
    assert_learned,
    assert_statistics,
    complete,
    conditional_means,
    cut,
    lagged,
    statistics,
    statistics_in,
    with_gaps,
)
from tests.sensors.routes import every_route, total_gaps
from tests.support.data import correlated
from tests.support.oracles import assert_near

WHOLE = correlated(6000, 5)
ROWS = with_gaps(WHOLE, 0.05)
ROWS[[0, 30]] = np.nan


def counted(rows, policy):
    n_rows = len(rows) - len(complete(rows))
    return Gaps(n_rows) if policy == "skip" else Gaps(0, n_rows, int(np.isnan(rows).sum()))


@every_route
def test_a_gap_is_refused_by_default(pca, stub, model_id, route):
    with pytest.raises((streampca.InvalidArgumentError, grpc.RpcError), match="`missing` policy"):
        route(pca, stub, model_id, ROWS)
    assert pca.list_models(prefix=model_id) == []


@every_route
@pytest.mark.parametrize("policy", ["skip", "impute"])
def test_infinity_is_never_a_gap(pca, stub, model_id, route, policy):
    rows = ROWS.copy()
    rows[0, 2] = np.inf
    with pytest.raises((streampca.InvalidArgumentError, grpc.RpcError), match="row 0, column 2"):
        route(pca, stub, model_id, rows, missing=policy)


@every_route
def test_skipping_learns_the_complete_rows(pca, stub, model_id, route):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(ROWS))
    assert route(pca, stub, model_id, ROWS, weights, missing="skip") == counted(ROWS, "skip")
    assert_learned(pca, model_id, complete(ROWS), weights[~np.isnan(ROWS).any(axis=1)])


@every_route
def test_skipping_with_lags_also_drops_the_rows_after_a_gap(pca, stub, model_id, route):
    gaps = route(pca, stub, model_id, ROWS, missing="skip", lags=1)
    learned = complete(lagged(ROWS, 1))
    assert gaps == Gaps(len(ROWS) - len(learned))
    assert_learned(pca, model_id, learned)


@every_route
def test_imputing_counts_every_row_and_nears_the_whole_data(pca, stub, model_id, route):
    assert route(pca, stub, model_id, ROWS, missing="impute") == counted(ROWS, "impute")
    assert pca.get_model(model_id).n_samples == len(ROWS)
    truth = np.cov(WHOLE, rowvar=False)
    mean_filled = np.cov(np.where(np.isnan(ROWS), np.nanmean(ROWS, axis=0), ROWS), rowvar=False)
    error = np.linalg.norm(pca.get_covariance(model_id) - truth)
    assert error < np.linalg.norm(mean_filled - truth) / 4


@every_route
def test_imputing_is_exact_without_gaps(pca, stub, model_id, route):
    assert route(pca, stub, model_id, WHOLE, missing="impute") == Gaps()
    assert_learned(pca, model_id, WHOLE)


@pytest.mark.parametrize("policy", ["skip", "impute"])
def test_reads_follow_the_policy(pca, stub, model_id, policy):
    model, rows = pca.fit(model_id, WHOLE, missing=policy, n_components=2), ROWS[:200]
    filled = conditional_means(rows, WHOLE.mean(axis=0), np.cov(WHOLE, rowvar=False))
    expected = statistics(rows, WHOLE, 2)
    skipped = np.isnan(rows).any(axis=1) & (policy == "skip")
    filled[skipped] = expected[skipped] = np.nan

    scores = pca.transform(model_id, rows)
    np.testing.assert_allclose(scores, (filled - model.mean) @ model.components.T, atol=1e-6)
    assert (skipped == np.isnan(pca.inverse_transform(model_id, scores)).T).all()
    report = pca.score(model_id, rows, top_sensors=2)
    assert_statistics(statistics_in(report), expected)
    assert not report.alarm[skipped].any()
    assert (skipped == (report.sensors == "").T).all()
    assert scores.gaps == report.gaps == counted(rows, policy)

    parts = cut(rows, 1, 50)
    for method in ("TransformStream", "ScoreStream"):
        replies = call(stub, method, header(model_id), *({"rows": matrix(p)} for p in parts))
        found = [total_gaps(getattr(reply, "report", reply)) for reply in replies]
        assert found == [counted(part, policy) for part in parts]

    many = np.tile(ROWS, (6, 1))
    assert pca.transform(model_id, many).gaps == counted(many, policy)
    assert pca.score(model_id, many).gaps == counted(many, policy)


def test_a_model_whose_rows_were_all_skipped_waits_for_more(pca, model_id):
    nothing = np.full((3000, 5), np.nan)
    with pytest.raises(streampca.InvalidArgumentError, match="rows"):
        pca.fit(model_id, nothing, missing="skip")
    for rows in (nothing, iter([nothing])):
        done = pca.partial_fit(model_id, rows, missing="skip")
        assert (done.n_samples, done.gaps) == (0, Gaps(3000))
    with pca.stream(model_id) as stream:
        stream.send(nothing)
    assert (stream.n_acknowledged, stream.gaps) == (3000, Gaps(3000))
    for read in (pca.transform, pca.score):
        with pytest.raises(streampca.FailedPreconditionError, match="rows"):
            read(model_id, WHOLE[:1])
    pca.partial_fit(model_id, WHOLE[:30])
    assert_learned(pca, model_id, WHOLE[:30])


def test_a_column_that_was_never_seen_is_named_until_it_is(pca, model_id):
    blind = WHOLE[:50] * [1, 1, 1, np.nan, 1]
    with pytest.raises(streampca.InvalidArgumentError, match="column 3"):
        pca.fit(model_id, blind, missing="impute")
    for part in cut(blind, 1, 20):
        pca.partial_fit(model_id, part, missing="impute")
    for read in (pca.transform, pca.score):
        with pytest.raises(streampca.FailedPreconditionError, match="column 3"):
            read(model_id, WHOLE[:1])
    pca.partial_fit(model_id, WHOLE[50:])
    assert_near(pca.get_model(model_id).mean, WHOLE.mean(axis=0), 0.01)


@pytest.mark.parametrize(
    "holder",
    [
        lambda rows: pd.DataFrame(rows).astype("Float64"),
        lambda rows: pl.DataFrame(rows, nan_to_null=True),
        lambda rows: np.ma.array(np.nan_to_num(rows), mask=np.isnan(rows)),
        lambda rows: np.where(np.isnan(rows), None, rows).tolist(),
    ],
    ids=["pandas NA", "Polars null", "masked", "None"],
)
def test_what_a_container_marks_as_missing_is_a_gap(pca, model_id, holder):
    rows = ROWS[:200]
    assert pca.fit(model_id, holder(rows), missing="skip").gaps == counted(rows, "skip")
    assert_learned(pca, model_id, complete(rows))
    assert pca.score(model_id, holder(rows)).gaps == counted(rows, "skip")


def test_a_merge_can_change_the_policy(pca, model_id):
    pca.fit(model_id, WHOLE[:100])
    pca.merge(model_id, [model_id], missing="skip", replace=True)
    pca.partial_fit(model_id, ROWS[100:200])
    assert_learned(pca, model_id, np.vstack([WHOLE[:100], complete(ROWS[100:200])]))
