"""Fitting from a source that is read once, a batch at a time."""

import asyncio
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import streampca
from tests.support.data import B, correlated
from tests.support.oracles import assert_is_model_of_b, assert_same_model, full_svd


async def slowly(batches):
    for batch in batches:
        await asyncio.sleep(0)
        yield batch


@pytest.fixture
def source(client_kind):
    """Makes an iterator of batches: an async one for the client that takes those."""
    return slowly if client_kind == "asyncio" else iter


def test_rows_and_batches_of_any_kind_mix(pca, model_id, source, frame):
    batches = [frame, B[:0], {"load": 8, "temp": 6}, B[1], [], B[2:].tolist()]
    model = pca.fit(model_id, source([*batches, frame[["load", "temp"]]]))
    assert model.feature_names == ("temp", "load")
    assert_is_model_of_b(model, copies=3)


def test_weights_run_across_the_batches(pca, model_id, source):
    X, weights = correlated(30, 4), np.arange(30) % 4
    pca.partial_fit(model_id, source(np.split(X, [1, 12])), sample_weight=weights)
    assert_same_model(pca.get_model(model_id), full_svd(X, weights))
    for wrong in (weights[:-1], [*weights, 1]):
        with pytest.raises(streampca.InvalidArgumentError, match="one for each row"):
            pca.partial_fit(model_id, source(np.split(X, [1, 12])), sample_weight=wrong)


def test_a_csv_file_read_in_chunks(pca, model_id, frame):
    with pd.read_csv(io.StringIO(frame.to_csv(index=False)), chunksize=3) as chunks:
        assert_is_model_of_b(pca.fit(model_id, chunks))


@pytest.mark.parametrize("copies", [500, 50_000], ids=["small batches", "large batches"])
def test_memory_does_not_grow_with_the_rows(pca, model_id, source, copies):
    count = 1_000_000 // copies
    tracemalloc.start()
    try:
        model = pca.fit(model_id, source(np.tile(B, (copies, 1)) for _ in range(count)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_is_model_of_b(model, copies=1_000_000)
    assert peak < B.nbytes * 1_000_000 / 4


@pytest.mark.parametrize("shape", [(3, 5), (7, 20_000), (50_000, 3)], ids=str)
def test_a_source_may_reuse_its_buffer(pca, model_id, shape):
    X = correlated(3 * shape[0], shape[1])

    def refilled():
        buffer = np.empty(shape)
        for batch in np.split(X, 3):
            buffer[:] = batch
            yield buffer

    assert_same_model(pca.fit(model_id, refilled(), n_components=2), full_svd(X, n_components=2))


def test_a_source_that_raises_changes_nothing(pca, model_id, source):
    failure = OSError("the sensor is unplugged")

    def attempt(call, **options):
        def broken():
            yield from B[:2]
            raise failure

        with pytest.raises(OSError, match="unplugged") as caught:
            call(model_id, source(broken()), **options)
        assert caught.value is failure

    attempt(pca.fit)
    attempt(pca.partial_fit)
    assert pca.list_models(prefix=model_id) == []
    revision = pca.fit(model_id, B).revision
    attempt(pca.fit, replace=True)
    attempt(pca.partial_fit)
    assert pca.get_model(model_id).revision == revision


def test_a_bad_value_is_located_across_batches(pca, model_id, source):
    with pytest.raises(streampca.InvalidArgumentError, match="row 9, column 0"):
        pca.fit(model_id, source([B, B, [[1, 2], [np.nan, 3]]]))


def test_a_call_that_is_bound_to_fail_leaves_the_iterator_unread(pca, model_id):
    pca.fit(model_id, B)
    rows = iter(B)
    with pytest.raises(streampca.AlreadyExistsError):
        pca.fit(model_id, rows)
    with pytest.raises(streampca.FailedPreconditionError, match="whiten"):
        pca.partial_fit(model_id, rows, whiten=True)
    with pytest.raises(streampca.InvalidArgumentError, match="twice"):
        pca.fit_transform(model_id, rows, replace=True)
    assert len(list(rows)) == 4


def test_the_blocking_client_refuses_an_async_iterator(address, model_id):
    with (
        streampca.Client(address) as pca,
        pytest.raises(streampca.InvalidArgumentError, match="AsyncClient"),
    ):
        pca.fit(model_id, slowly([B]))
