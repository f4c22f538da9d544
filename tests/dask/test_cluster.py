"""On a scheduler and two worker processes."""

import os
import signal
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from distributed.protocol.pickle import dumps

import streampca
from streampca.dask import fit, inverse_transform, transform
from tests.dask.clusters import LAYOUTS
from tests.support.data import correlated
from tests.support.oracles import assert_near, assert_same_model, full_svd

X = correlated(600, 6)


@pytest.mark.parametrize("layout", ["a grid", "a deep tree", "a frame with empty partitions"])
def test_scores_come_home_with_their_revision(workers, pca, model_id, layout):
    lazy = LAYOUTS[layout](X)
    model = fit(pca, model_id, lazy)
    assert_same_model(model, full_svd(X))
    scores = transform(model, lazy).persist()
    pca.fit(model_id, -3 * X[:50], replace=True)
    assert_near(pca.inverse_transform(model_id, scores.compute()), X)


def test_a_graph_outlives_its_revision_and_its_server(workers, start_server):
    server = start_server()
    with streampca.Client(server.address) as pca:
        pca.partial_fit("m", X)
        model = pca.get_model("m")
        scores = transform(model, da.from_array(X, 100))
        pca.partial_fit("m", X * 5)
        pca.fit("m", X[:, :2], replace=True)
        assert_near(scores[:300].compute(), full_svd(X).transform(X[:300]))
        pca.delete_model("m")
    server.stop()
    assert_near(scores.compute(), full_svd(X).transform(X))
    assert_near(inverse_transform(model, scores).compute(), X)


def test_an_error_on_a_worker_arrives_as_itself(workers, pca, model_id):
    rows = X.copy()
    rows[342, 5] = np.inf
    with pytest.raises(streampca.InvalidArgumentError, match="partition 3: row 42") as caught:
        fit(pca, model_id, da.from_array(rows, 100))
    assert caught.value.reason == "INVALID_VALUE"


def test_no_secret_reaches_the_cluster(workers, start_server, monkeypatch):
    token, graphs = "a-secret-of-the-caller", []
    monkeypatch.setenv("STREAMPCA_TOKENS", f"write:{token}")
    server = start_server()

    def get(graph, keys, **options):
        graphs.append(dumps(graph))
        return workers.get(graph, keys, **options)

    credentials = streampca.Credentials(token=token)
    with streampca.Client(server.address, credentials=credentials) as pca:
        for layout in ("a grid", "a frame"):
            with dask.config.set(scheduler=get):
                lazy = LAYOUTS[layout](X)
                scores = transform(fit(pca, layout, lazy), lazy).compute()
            assert_near(scores, full_svd(X).transform(X))
    sent = b"".join(graphs)
    assert b"summarize_partition" in sent
    assert token.encode() not in sent
    assert server.address.encode() not in sent


@pytest.mark.parametrize("n_partitions", [16, 96])
def test_a_workers_memory_goes_by_the_partition_and_not_the_data(
    workers, pca, model_id, n_partitions
):
    height, width = 1 << 15, 32
    rows = da.random.default_rng(0).random((n_partitions * height, width), chunks=(height, -1))
    fit(pca, f"{model_id}-imports", rows[: 8 * height])
    workers.run(tracemalloc.start)
    try:
        model = fit(pca, model_id, rows, n_components=2)
        variances = transform(model, rows).var(axis=0, ddof=1).compute()
        peaks = [peak for _, peak in workers.run(tracemalloc.get_traced_memory).values()]
    finally:
        workers.run(tracemalloc.stop)
    assert_near(variances, model.explained_variance)
    partition = 8 * height * width
    assert partition < max(peaks) < 5 * partition


def test_a_worker_killed_in_mid_fit_changes_nothing(workers, pca, model_id, tmp_path):
    reads, killed = tmp_path / "reads", tmp_path / "killed"

    def read(chunk, block_id=None):
        with reads.open("a") as log:
            print(block_id[0], file=log)
        if len(reads.read_text().split()) >= 25:
            try:
                killed.touch(exist_ok=False)
            except FileExistsError:
                return chunk
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    before = set(workers.run(os.getpid).values())
    lazy = da.from_array(X, (15, -1)).map_blocks(read, meta=X[:0])
    model = fit(pca, model_id, lazy)

    assert (model.n_samples, model.revision) == (len(X), 1)
    assert_same_model(model, full_svd(X))
    # More was read again than the one partition in hand, so finished summaries were lost too.
    assert len(reads.read_text().split()) > lazy.npartitions + 1
    workers.wait_for_workers(2, timeout=60)
    assert len(before - set(workers.run(os.getpid).values())) == 1
