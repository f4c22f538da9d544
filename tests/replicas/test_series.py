"""A series of rows goes on from where it was, whichever replica takes its next batch."""

import numpy as np

from tests.sensors.oracles import (
    assert_learned,
    assert_statistics,
    cut,
    faded,
    lagged,
    statistics,
    statistics_in,
)
from tests.support.data import correlated

TRAINING, ROWS = np.split(correlated(900, 4), [600])


def test_lags_and_forgetting_span_the_replicas(clients, model_id):
    for index, part in enumerate(cut(ROWS, 1, 1, 1, 40, 1, 2)):
        clients[index % 2].partial_fit(model_id, part, lags=2, half_life=80)
    assert_learned(clients[0], model_id, lagged(ROWS, 2)[2:], faded(298, 80))


def test_each_replica_scores_by_what_the_other_has_learned(clients, model_id):
    clients[0].fit(model_id, TRAINING, n_components=2)
    learned, rows = TRAINING, ROWS.copy()
    rows[150, 0] += 500
    for index, part in enumerate(cut(rows, 100, 100)):
        with clients[index % 2].monitor(model_id, learn=True) as monitor:
            report = monitor.score(part)
        assert_statistics(statistics_in(report), statistics(part, learned, 2))
        learned = np.vstack([learned, part[~report.withheld]])
    assert_learned(clients[1], model_id, np.vstack([TRAINING, np.delete(rows, 150, axis=0)]))


def test_a_batch_scored_again_on_the_other_does_not_shift_the_lags(clients, model_id):
    for index, numbers in enumerate([[1, 2, 3], [2, 3, 4, 5], [5, *range(6, 31)]]):
        with clients[index % 2].monitor(model_id, learn=True, lags=2, producer_id="p") as monitor:
            for number in numbers:
                monitor.score(ROWS[number - 1], sequence=number)
    assert_learned(clients[1], model_id, lagged(ROWS[:30], 2)[2:])
