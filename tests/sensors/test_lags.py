"""Lags give the model of a matrix lagged by hand, and reads line their rows up the same way."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import streampca
from tests.rpc.raw import Conversation, add, array, call, chunk, header, matrix, moments, refused
from tests.sensors.oracles import (
    assert_learned,
    assert_statistics,
    conditional_means,
    cut,
    lagged,
    statistics,
    statistics_in,
)
from tests.sensors.routes import every_route
from tests.support.clients import connect
from tests.support.data import correlated
from tests.support.oracles import assert_near
from tests.support.proxy import Proxy

_NOISE = correlated(3001, 3)
ROWS = _NOISE[1:] + 0.7 * _NOISE[:-1]
LAGS = {"options": {"lags": 2}}


def by_hand(*series):
    return np.vstack([lagged(rows, 2)[2:] for rows in series])


@every_route
def test_any_route_gives_the_lagged_fit(pca, stub, model_id, route):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(ROWS))
    route(pca, stub, model_id, ROWS, weights, lags=2)
    assert_learned(pca, model_id, by_hand(ROWS), weights[2:])


def test_more_rows_than_a_stream_or_an_iterator_holds_in_memory(pca, model_id):
    rows = correlated(70_000, 32)
    pca.fit(model_id, iter(cut(rows, 5, 40_000)), lags=1)
    with pca.stream(model_id, series="") as stream:
        for part in cut(rows, 35_000, 1):
            stream.send(part)
    both = np.vstack([rows, rows])
    assert_learned(pca, model_id, np.hstack([both[1:], both[:-1]]))


def test_columns_are_matched_by_name_before_they_are_lagged(pca, model_id):
    frame = pd.DataFrame(ROWS[:60], columns=list("abc"))
    pca.partial_fit(model_id, frame[:30], lags=2)
    pca.partial_fit(model_id, frame[30:][list("cab")])
    assert_learned(pca, model_id, by_hand(ROWS[:60]))
    assert pca.get_model(model_id).feature_names[2:5] == ("c", "a[t-1]", "b[t-1]")


def test_series_do_not_mix(pca, model_id):
    first, second, third = cut(ROWS[:90], 30, 30)
    for start in range(0, 30, 3):
        pca.partial_fit(model_id, first[start:][:3], lags=2)
        pca.partial_fit(model_id, second[start:][:3], series="second")
        pca.partial_fit(model_id, third[start:][:3], producer_id="third", sequence=start + 1)
    assert_learned(pca, model_id, by_hand(first, second, third))


def test_concurrent_streams_are_a_series_each(pca, model_id):
    def send(rows):
        with pca.stream(model_id, lags=2) as stream:
            for part in cut(rows, *[7] * 20):
                stream.send(part)
                stream.flush()

    series = cut(ROWS, 700, 700, 700)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, series))
    assert_learned(pca, model_id, by_hand(*series))


def test_a_replacing_fit_ends_every_series(pca, model_id):
    pca.partial_fit(model_id, ROWS[:20], lags=2, series="s")
    pca.fit(model_id, ROWS[20:60], lags=2, replace=True)
    pca.partial_fit(model_id, ROWS[60:80], series="s")
    assert_learned(pca, model_id, by_hand(ROWS[20:60], ROWS[60:80]))


def test_resent_and_refused_batches_do_not_shift_the_series(pca, stub, model_id):
    def reconnect(*indices):
        batches = (chunk(ROWS[index : index + 1], sequence=index + 1) for index in indices)
        call(stub, "PartialFitStream", header(model_id, producer_id="p", **LAGS), *batches)

    reconnect(0)
    reconnect(0, 1, 2, 2, 3)
    with refused("INVALID_ARGUMENT", "INVALID_VALUE"):
        add(stub, model_id, [ROWS[4], [np.inf] * 3], producer_id="p", sequence=5)
    assert add(stub, model_id, ROWS[1:2], producer_id="p", sequence=2).duplicate
    reconnect(3, 4, 1, *range(5, 30))
    assert_learned(pca, model_id, by_hand(ROWS[:30]))


def test_request_ids_serve_calls_but_not_streams_of_batches(pca, stub, model_id):
    for index in (0, 1, 0, 2, 2):
        add(stub, model_id, ROWS[10 * index :][:10], request_id=str(index), **LAGS)
    resent = chunk(ROWS[:10], request_id="0"), chunk(ROWS[30:40], request_id="3")
    with refused("INVALID_ARGUMENT", "INVALID_CLAIM", "producer ID"):
        call(stub, "PartialFitStream", header(model_id), *resent)
    assert_learned(pca, model_id, by_hand(ROWS[:30]))


def test_a_stream_goes_on_across_a_lost_reply_and_a_crash(client_kind, start_server):
    server = start_server()
    with Proxy(server.address) as proxy, connect(client_kind, proxy.address) as pca:
        with pca.stream("m", lags=2) as stream:
            for index, part in enumerate(cut(ROWS[:50], 1, 5, 1, 1)):
                if index in (1, 2):
                    proxy.lose_reply(meanwhile=server.restart if index == 2 else None)
                stream.send(part)
                stream.flush()
        assert proxy.cuts == 2
        assert_learned(pca, "m", by_hand(ROWS[:50]))


def test_moments_cannot_be_lagged(stub, model_id):
    with refused("FAILED_PRECONDITION", "OPTIONS_CONFLICT", "send the rows"):
        call(stub, "PartialFit", model_id=model_id, moments=moments(ROWS), **LAGS)


def test_a_merge_matches_lagged_columns_by_name(pca, model_id):
    frame, sources = pd.DataFrame(ROWS, columns=list("abc")), [f"{model_id}/{s}" for s in "xyz"]
    pca.fit(sources[0], frame[:50], lags=2)
    pca.fit(sources[1], frame[50:90][list("bca")], lags=2)
    pca.fit(sources[2], frame, lags=1)
    for ids, options in ((sources, {}), (sources[:2], {"lags": 1})):
        with pytest.raises(streampca.FailedPreconditionError, match="lags"):
            pca.merge(model_id, ids, **options)
    pca.merge(model_id, sources[:2])
    assert_learned(pca, model_id, by_hand(ROWS[:50], ROWS[50:90]))


def test_transform_takes_its_rows_as_a_series(pca, stub, model_id):
    model, training = pca.fit(model_id, ROWS, lags=2, n_components=4), by_hand(ROWS)
    rows = conditional_means(lagged(ROWS[:40], 2), model.mean, np.cov(training, rowvar=False))
    expected = (rows - training.mean(axis=0)) @ model.components.T
    scores = pca.transform(model_id, ROWS[:40])
    assert_near(scores[2:], expected[2:])
    assert_near(scores, expected, 1e-6)

    parts = ({"rows": matrix(part)} for part in cut(ROWS[:40], 1, 0, 1, 1, 9))
    replies = call(stub, "TransformStream", header(model_id, follow=True), *parts)
    assert_near(array(*(reply.scores for reply in replies)), scores)
    restored = scores @ model.components + model.mean
    assert_near(pca.inverse_transform(model_id, scores), restored[:, :3])


def test_reads_too_large_for_one_message_stay_one_series(pca, model_id):
    model, rows = pca.fit(model_id, ROWS, lags=2, n_components=4), np.tile(ROWS, (20, 1))
    wide = np.hstack([rows[2:], rows[1:-1], rows[:-2]]) - model.mean
    scores = wide @ model.components.T
    assert_near(pca.transform(model_id, rows)[2:], scores)
    assert_near(pca.score(model_id, rows).t2[2:], scores**2 @ (1 / model.explained_variance))


def test_every_way_to_score_carries_the_history(pca, stub, model_id):
    pca.fit(model_id, ROWS, lags=2, n_components=4)
    expected = statistics(lagged(ROWS[:40], 2), by_hand(ROWS), 4)
    parts = cut(ROWS[:40], 1, 1, 1, 9)
    assert_statistics(statistics_in(pca.score(model_id, ROWS[:40])), expected)
    with pca.monitor(model_id) as monitor:
        assert_statistics(statistics_in(*map(monitor.score, parts)), expected)

    first = call(stub, "Score", model_id=model_id, rows=matrix(parts[0], "list")).report
    with Conversation(stub, "ScoreStream") as talk:
        talk.send(header(model_id, history=first.history))
        rest = [talk.ask({"rows": matrix(part)}).report for part in parts[1:]]
    assert_statistics(array(*(report.statistics for report in (first, *rest))), expected)
    assert_near(array(rest[-1].history), ROWS[38:40], 0)
