"""`follow` joins batches that are waiting, and nobody can tell from the reports."""

import asyncio
import itertools
import threading

import numpy as np
import pandas as pd
import pytest

import streampca
from tests.rpc.raw import wait_until
from tests.sensors.oracles import assert_learned, assert_statistics, cut, statistics_in, with_gaps
from tests.support.data import correlated
from tests.support.oracles import assert_near

TRAINING, ROWS = np.split(correlated(2200, 4), [1000])


@pytest.fixture
def follow(client_kind, address):
    """Adds the first `limit` reports to `reports`, and leaves."""

    def blocking(model_id, batches, reports, limit=None, **settings):
        with streampca.Client(address) as pca:
            for report in pca.monitor(model_id, **settings).follow(batches):
                reports.append(report)
                if len(reports) == limit:
                    break

    async def awaited(model_id, batches, reports, limit=None, **settings):
        async def source():
            for batch in batches:
                yield batch

        async with streampca.AsyncClient(address) as pca:
            given = batches if isinstance(batches, list) else source()
            async for report in pca.monitor(model_id, **settings).follow(given):
                reports.append(report)
                if len(reports) == limit:
                    break

    return blocking if client_kind == "blocking" else lambda *a, **k: asyncio.run(awaited(*a, **k))


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"half_life": 400, "lags": 1}, {"missing": "skip", "lags": 2}, {"missing": "impute"}],
    ids=str,
)
def test_the_reports_are_those_of_one_batch_at_a_time(pca, follow, model_id, learn, options):
    rows = with_gaps(ROWS, 0.004 if "missing" in options else 0)
    rows[700:730, 2] += 50
    parts, twin, followed = cut(rows, *[1, 1, 9, 25] * 33), f"{model_id}/twin", []
    for each in (model_id, twin):
        pca.fit(each, TRAINING, n_components=2, **options)
    with pca.monitor(twin, learn=learn, top_sensors=1) as monitor:
        expected = [monitor.score(part) for part in parts]
    follow(model_id, parts, followed, learn=learn, top_sensors=1)

    assert_statistics(statistics_in(*followed), statistics_in(*expected))
    for got, wanted in zip(followed, expected, strict=True):
        assert got.gaps == wanted.gaps
        assert got.distance_limit == pytest.approx(wanted.distance_limit)
        for name in ("alarm", "withheld", "sensors"):
            assert getattr(got, name).tolist() == getattr(wanted, name).tolist()
    assert_near(pca.get_covariance(model_id), pca.get_covariance(twin))
    if learn:
        assert pca.get_model_info(model_id).revision < pca.get_model_info(twin).revision


def test_a_source_may_reuse_its_buffer_and_reorder_its_columns(pca, follow, model_id):
    names, buffer, reports = list("abcd"), np.empty((10, 4)), []

    def source():
        for index, buffer[:] in enumerate(np.split(ROWS, 120)):
            frame = pd.DataFrame(buffer, columns=names, copy=False)
            yield frame if index % 7 else frame[names[::-1]]

    pca.fit(model_id, TRAINING, feature_names=names)
    follow(model_id, source(), reports)
    assert_statistics(statistics_in(*reports), statistics_in(pca.score(model_id, ROWS)))


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (lambda: [[1, 2, 3, np.inf]], streampca.InvalidArgumentError),
        (lambda: [[1, 2, 3]], streampca.InvalidArgumentError),
        (lambda: "text", streampca.InvalidArgumentError),
        (lambda: 1 / 0, ZeroDivisionError),
    ],
    ids=["value", "width", "type", "source"],
)
def test_a_failure_comes_after_the_reports_before_it(pca, follow, model_id, bad, error):
    pca.fit(model_id, TRAINING)
    reports, source = [], (bad() if index == 20 else row for index, row in enumerate(ROWS))
    with pytest.raises(error):
        follow(model_id, source, reports, learn=True)
    assert len(reports) == 20
    assert_learned(pca, model_id, np.vstack([TRAINING, ROWS[:20]]))


def test_leaving_early_stops_reading_an_endless_source(pca, follow, model_id):
    pca.fit(model_id, TRAINING)
    reports, count = [], itertools.count()
    follow(model_id, (ROWS[index % 100] for index in count), reports, limit=3)
    wait_until(lambda: "streampca-monitor" not in {t.name for t in threading.enumerate()})
    assert len(reports) == 3
    assert next(count) < 300


def test_a_report_does_not_wait_for_the_next_batch(address, model_id):
    reported = threading.Event()

    def source():
        yield ROWS[0]
        assert reported.wait(30)
        yield ROWS[1]

    with streampca.Client(address) as pca:
        for report in pca.monitor(model_id, learn=True).follow(source()):
            reported.set()
            assert len(report) == 1
        assert pca.get_model_info(model_id).n_samples == 2
