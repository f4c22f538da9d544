"""Score that learns: each row is scored first, and learned once."""

import numpy as np
import pytest

import streampca
from streampca import Gaps
from tests.rpc.raw import Conversation, array, call, header, matrix, refused
from tests.sensors.oracles import (
    assert_learned,
    assert_statistics,
    complete,
    cut,
    faded,
    lagged,
    statistics,
    statistics_in,
)
from tests.support.clients import connect
from tests.support.data import correlated
from tests.support.proxy import Proxy

TRAINING, ROWS = np.split(correlated(900, 4), [600])
# So young a model withholds nothing.
FEW = TRAINING[:60]


def test_a_batch_is_scored_before_it_is_learned(pca, model_id):
    pca.fit(model_id, TRAINING, n_components=2)
    learned, rows = TRAINING, ROWS.copy()
    rows[150, 0] += 500
    with pca.monitor(model_id, learn=True) as monitor:
        for part in cut(rows, 100, 100):
            report = monitor.score(part)
            assert_statistics(statistics_in(report), statistics(part, learned, 2))
            learned = np.vstack([learned, part[~report.withheld]])
            assert report.acknowledgement.n_samples == len(learned)
    assert_learned(pca, model_id, np.vstack([TRAINING, np.delete(rows, 150, axis=0)]))


def test_the_scoring_revision_lacks_at_most_a_tenth(pca, model_id):
    counts = {pca.fit(model_id, FEW).revision: len(FEW)}
    with pca.monitor(model_id, learn=True) as monitor:
        for row in ROWS[:40]:
            report = monitor.score(row)
            assert counts[report.revision] >= max(counts.values()) / 1.1
            counts[report.acknowledgement.revision] = report.acknowledgement.n_samples
    assert pca.get_model(model_id, revision=report.revision).n_samples == counts[report.revision]


def test_a_new_model_learns_until_it_can_score(pca, model_id):
    with pca.monitor(model_id, learn=True, half_life=50, top_sensors=1) as monitor:
        *early, last = map(monitor.score, cut(FEW, 1, 10, 19))
        assert len(monitor.score(FEW[:0])) == 0
    for report in early:
        assert report.revision is None
        assert "rows" in report.not_scored
        assert np.isnan(statistics_in(report)).all()
        assert not report.alarm.any()
        assert set(report.sensors.ravel()) == {""}
    assert (last.revision, last.not_scored) == (early[-1].acknowledgement.revision, None)
    assert_learned(pca, model_id, FEW, faded(60, 50))


def test_a_monitor_goes_on_with_the_model_that_replaces_its_own(pca, model_id):
    pca.fit(model_id, TRAINING, n_components=2)
    with pca.monitor(model_id, learn=True) as monitor:
        monitor.score(ROWS[:5])
        pca.fit(model_id, FEW, n_components=1, replace=True)
        assert_statistics(statistics_in(monitor.score(ROWS)), statistics(ROWS, FEW, 1))


def test_once_across_lost_replies_and_a_crash(client_kind, start_server):
    server = start_server()
    with Proxy(server.address) as proxy, connect(client_kind, proxy.address) as pca:
        pca.fit("m", FEW, lags=2)
        with pca.monitor("m", learn=True, series="") as monitor:
            for index, part in enumerate(cut(ROWS[:50], 1, 1, 20, 1)):
                if index in (1, 3):
                    proxy.lose_reply(meanwhile=server.restart if index == 3 else None)
                assert np.isfinite(monitor.score(part).distance).all()
        assert proxy.cuts == 2
        assert_learned(pca, "m", lagged(np.vstack([FEW, ROWS[:50]]), 2)[2:])


def test_a_producer_that_restarts_and_resends_does_not_shift_its_lags(pca, model_id):
    assert pca.get_last_sequence(model_id, "p") == 0
    for numbers in ([1, 2, 3, 4], [4, 5, 6, 2, 7], [6, 7, *range(8, 31)]):
        with pca.monitor(model_id, learn=True, lags=2, producer_id="p") as monitor:
            for number in numbers:
                monitor.score(ROWS[number - 1], sequence=number)
        assert pca.get_last_sequence(model_id, "p") == max(numbers)
    assert_learned(pca, model_id, lagged(ROWS[:30], 2)[2:])


@pytest.mark.parametrize("claim", ["sequence", "request_id"])
def test_a_resent_batch_is_not_scored_against_later_rows(pca, stub, model_id, claim):
    walk = np.random.default_rng(0).normal(size=(1050, 2)).cumsum(axis=0)
    pca.fit(model_id, walk[:1000], lags=1)
    learning = {"series": "", "producer_id": "p" if claim == "sequence" else ""}
    parts, reports = cut(walk[1000:], 20, 20), []
    with Conversation(stub, "ScoreStream") as talk:
        talk.send(header(model_id, learning=learning))
        for index in (0, 1, 0, 2):
            number = index + 1 if claim == "sequence" else str(index)
            reports.append(talk.ask({"rows": matrix(parts[index]), claim: number}).report)
    assert [report.learned.duplicate for report in reports] == [False, False, True, False]
    assert array(reports[2].statistics)[0, 3] <= array(reports[0].statistics)[0, 3]
    assert_learned(pca, model_id, lagged(walk, 1)[1:])


def test_resent_alarms_count_once_towards_holding_the_model(pca, stub, model_id):
    pca.fit(model_id, TRAINING)
    spikes = {"rows": matrix(ROWS[:4] + np.array([500, 0, 0, 0])), "sequence": 1}
    healthy = {"rows": matrix(ROWS[4:20]), "sequence": 2}
    opening = header(model_id, learning={"producer_id": "p"})
    replies = call(stub, "ScoreStream", opening, *[spikes] * 5, healthy)
    assert replies[0].report.learned.withheld == [0, 1, 2, 3]
    assert replies[-1].report.learned.withheld == []


def test_numbered_rows_may_be_batched_anew_but_not_overlap(pca, model_id):
    with pca.monitor(model_id, learn=True, producer_id="p") as monitor:
        monitor.score(FEW[:10], sequence=(1, 10))
        assert monitor.score(FEW[2:6], sequence=(3, 6)).acknowledgement.n_samples == 10
        with pytest.raises(streampca.FailedPreconditionError, match="up to 10") as caught:
            monitor.score(FEW[5:], sequence=(6, 60))
        assert caught.value.reason == "SEQUENCE_OVERLAP"
        with pytest.raises(streampca.InvalidArgumentError, match="sequence"):
            monitor.score(FEW[10:])
        monitor.score(FEW[10:], sequence=(11, 60))
    assert_learned(pca, model_id, FEW)


def test_a_bad_batch_ends_a_stream_after_those_before_it(pca, stub, model_id):
    batches = ({"rows": matrix(part)} for part in (FEW, [ROWS[0], [np.nan] * 4], ROWS))
    with refused("INVALID_ARGUMENT", "INVALID_VALUE", "row 61"):
        call(stub, "ScoreStream", header(model_id, learning={}), *batches)
    assert_learned(pca, model_id, FEW)


def test_the_rows_that_a_gap_costs_are_counted(pca, model_id):
    rows = FEW.copy()
    rows[[10, 39], 1] = np.nan
    with pca.monitor(model_id, learn=True, lags=2, missing="skip") as monitor:
        reports = [monitor.score(part) for part in cut(rows, 40)]
    assert [report.gaps for report in reports] == [Gaps(4), Gaps(2)]
    assert_learned(pca, model_id, complete(lagged(rows, 2)))


@pytest.mark.parametrize(
    "settings", [{"half_life": 10}, {"producer_id": "p"}, {"series": ""}], ids=str
)
def test_settings_for_learning_need_it(pca, model_id, settings):
    with pytest.raises(streampca.InvalidArgumentError, match="learn=True"):
        pca.monitor(model_id, **settings)
