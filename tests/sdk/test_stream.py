"""`stream`: rows are taken at once and delivered in the background."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streampca
from tests.support.data import B, correlated
from tests.support.oracles import assert_is_model_of_b, assert_same_model, full_svd


def test_rows_batches_and_dicts_mix(pca, model_id, frame):
    with pca.stream(model_id, feature_names=["temp", "load"]) as stream:
        for rows in (B[0], {"load": -8, "temp": -6}, [], B[2:].tolist(), frame[["load", "temp"]]):
            stream.send(rows)
    model = pca.get_model(model_id)
    assert_is_model_of_b(model, copies=2)
    assert model.feature_names == ("temp", "load")
    assert stream.n_sent == stream.n_acknowledged == 8
    assert stream.acknowledgement == streampca.Acknowledgement(model_id, model.revision, 8)


def test_buffers_may_be_reused_at_once(pca, model_id):
    X, weights = correlated(200, 5), np.arange(200) % 3
    row, weight = np.empty(5), np.empty(1)
    with pca.stream(model_id, standardize=True) as stream:
        for row[:], weight[0] in zip(X, weights, strict=True):
            stream.send(row, None if weight == 1 else weight)
    assert_same_model(pca.get_model(model_id), full_svd(X, weights, standardize=True))


@pytest.mark.parametrize(
    ("rows", "weights", "cause"),
    [
        ([[1, 2], [3, np.nan]], None, "column 1"),
        (np.r_[np.ones((100_000, 2)), [[np.inf, 0]]], None, "column 0"),
        ([1, 2, 3], None, "3 columns"),
        ({"temp": 1, "flow": 2}, None, "flow"),
        (["1", "2"], None, "not a real number"),
        (B, [1, 1, 1, -1], "weight"),
    ],
    ids=["nan", "large", "width", "name", "text", "weight"],
)
def test_a_bad_batch_is_refused_at_send_and_loses_nothing(
    pca, model_id, frame, rows, weights, cause
):
    pca.fit(model_id, frame)
    with pca.stream(model_id) as stream:
        for _ in range(2):
            with pytest.raises(streampca.InvalidArgumentError, match=cause):
                stream.send(rows, weights)
            stream.send(B)
    assert_is_model_of_b(pca.get_model(model_id), copies=3)


def test_a_bad_first_batch_does_not_fix_the_columns(pca, model_id):
    with pca.stream(model_id, n_components=2) as stream:
        for bad in ([1.0], [1, 2, np.nan]):
            with pytest.raises(streampca.InvalidArgumentError):
                stream.send(bad)
        stream.send(B)
    assert_is_model_of_b(pca.get_model(model_id))


def test_rows_arrive_without_a_flush(pca, model_id):
    with pca.stream(model_id) as stream:
        for count, row in enumerate(B, 1):
            stream.send(row)
            deadline = time.monotonic() + 20
            while stream.n_acknowledged < count and time.monotonic() < deadline:
                time.sleep(0.005)
            assert pca.get_model_info(model_id).n_samples == count


def test_threads_share_a_stream(pca, model_id):
    def send(worker):
        for step in range(25):
            for rows in [np.tile(B, (20_000, 1))] if step == worker else B:
                stream.send(rows)
            if step % 8 == worker:
                stream.flush()

    with pca.stream(model_id) as stream, ThreadPoolExecutor(6) as pool:
        list(pool.map(send, range(6)))
    assert_is_model_of_b(pca.get_model(model_id), copies=6 * 20_024)


def test_an_exception_in_the_block_still_delivers_what_was_sent(pca, model_id):
    def send_and_fail():
        with pca.stream(model_id) as stream:
            stream.send(B)
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        send_and_fail()
    assert_is_model_of_b(pca.get_model(model_id))


def test_rows_that_the_server_refuses_are_reported_on_leaving(pca, model_id):
    def race():
        with pca.stream(model_id) as stream:
            pca.fit(model_id, np.eye(3))
            stream.send(B)

    with pytest.raises(streampca.InvalidArgumentError, match="4 rows were not acknowledged"):
        race()


def test_contradicting_options_are_refused_on_opening(pca, model_id):
    pca.fit(model_id, B, n_components=1)
    with (
        pytest.raises(streampca.FailedPreconditionError, match=r"n_components=1, not 1\.0"),
        pca.stream(model_id, n_components=1.0),
    ):
        pass


def test_an_unused_stream_makes_no_model_and_a_closed_one_takes_no_rows(pca, model_id):
    with pca.stream(model_id) as stream:
        pass
    with pytest.raises(streampca.FailedPreconditionError, match="closed"):
        stream.send(B)
    assert pca.list_models(prefix=model_id) == []
