"""A half-life gives the weighted Fit, however the rows arrive."""

import numpy as np
import pytest

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.rpc.raw import add, call, moments, refused
from tests.sensors.oracles import assert_learned, cut, faded, lagged
from tests.sensors.routes import every_route
from tests.support.data import correlated

# The mean moves, so that wrong weights show.
ROWS = correlated(6000, 5) + np.linspace(0, 30, 6000)[:, None]
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(ROWS)) * 0.75


@every_route
@pytest.mark.parametrize(("half_life", "weights"), [(3, None), (900.5, None), (2000, WEIGHTS)])
def test_any_route_gives_the_weighted_fit(pca, stub, model_id, route, half_life, weights):
    route(pca, stub, model_id, ROWS, weights, half_life=half_life)
    expected = faded(len(ROWS), half_life) * (1 if weights is None else weights)
    assert_learned(pca, model_id, ROWS, expected)


def test_fewer_rows_than_columns(pca, model_id):
    rows = correlated(12, 30)
    for part in cut(rows, 1, 4, 2):
        pca.partial_fit(model_id, part, half_life=5, n_components=4)
    assert_learned(pca, model_id, rows, faded(12, 5))


def test_moments_that_a_caller_has_faded(pca, stub, model_id):
    for part in cut(ROWS, 100, 3000):
        weights = faded(len(part), 700)
        scatter = np.cov(part, rowvar=False, aweights=weights, ddof=0) * weights.sum()
        summary = pb.Moments(
            n_samples=len(part),
            total_weight=weights.sum(),
            squared_weight=weights @ weights,
            mean=np.average(part, axis=0, weights=weights),
            scatter=scatter[np.tril_indices(5)].tobytes(),
            half_life=700,
        )
        call(stub, "PartialFit", model_id=model_id, options={"half_life": 700}, moments=summary)
    with refused("FAILED_PRECONDITION", "OPTIONS_CONFLICT", "half_life=None"):
        call(stub, "PartialFit", model_id=model_id, moments=moments(ROWS))
    assert_learned(pca, model_id, ROWS, faded(len(ROWS), 700))


def test_compaction_and_a_crash_keep_the_weights(start_server):
    server = start_server()
    with streampca.Client(server.address) as pca:
        # Each update costs the log 4 KiB, so this passes its budget of 1 MiB.
        for part in cut(ROWS, *[10] * 400):
            pca.partial_fit("m", part, half_life=1500)
        server.restart()
        pca.partial_fit("m", ROWS[:7])
        assert_learned(pca, "m", np.vstack([ROWS, ROWS[:7]]), faded(len(ROWS) + 7, 1500))


def test_a_repeat_does_not_age_the_model(pca, stub, model_id):
    for index in (0, 0, 1, 0, 1):
        part = ROWS[50 * index :][:50]
        add(stub, model_id, part, options={"half_life": 20}, producer_id="p", sequence=index + 1)
    assert_learned(pca, model_id, ROWS[:100], faded(100, 20))


def test_a_merge_keeps_each_sources_weights_and_goes_on_forgetting(pca, model_id):
    sources = [f"{model_id}/a", f"{model_id}/b"]
    pca.fit(sources[0], ROWS[:300], half_life=50)
    pca.fit(sources[1], ROWS[300:500], half_life=80)
    with pytest.raises(streampca.FailedPreconditionError, match="half_life"):
        pca.merge(model_id, sources)
    pca.merge(model_id, sources, half_life=10)
    pca.partial_fit(model_id, ROWS[500:510])
    weights = np.concatenate([faded(300, 50) / 2, faded(200, 80) / 2, faded(10, 10)])
    assert_learned(pca, model_id, ROWS[:510], weights)


def test_with_lags_and_skipping_only_learned_rows_count(pca, model_id):
    rows = ROWS[:200].copy()
    rows[150, 1] = np.nan
    for part in cut(rows, 1, 149, 1):
        pca.partial_fit(model_id, part, half_life=40, lags=1, missing="skip")
    learned = np.delete(lagged(rows, 1), [0, 150, 151], axis=0)
    assert_learned(pca, model_id, learned, faded(197, 40))
