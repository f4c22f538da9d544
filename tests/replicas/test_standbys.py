"""PostgreSQL with a synchronous standby: nothing is acknowledged or shown that it could lose."""

import io
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
import pytest

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.rpc.raw import wait_until
from tests.support.health import await_health
from tests.support.postgres import IMMEDIATE, Cluster
from tests.support.servers import Server

ROWS = np.random.default_rng(0).normal(size=(30, 3))
MATRIX = pb.Matrix(rows=30, columns=3, values=ROWS.ravel())


@contextmanager
def primary_and_standby():
    with Cluster() as primary, Cluster(primary=primary) as standby:
        yield primary, standby


@pytest.fixture(scope="module")
def pair(has_postgres):
    with primary_and_standby() as both:
        yield both


@contextmanager
def away(standby):
    standby.stop(IMMEDIATE)
    try:
        yield
    finally:
        standby.start()


def interrupt(primary, how):
    """Ends the wait of a commit, which makes it visible though the standby lacks it."""
    wait_until(primary.waiting_for_standby)
    for pid in primary.waiting_for_standby():
        primary.execute(f"SELECT pg_{how}_backend({pid})")


def writes(pca, stub):
    """Each has a model of its name, and can be repeated."""
    pca.export_model("source", file := io.BytesIO())
    numbered = {"producer_id": "p", "sequence": 1}

    def score(model_id, **key):
        return stub.Score(pb.ScoreRequest(model_id=model_id, rows=MATRIX, **key))

    return {
        "request": lambda m: pca.partial_fit(m, ROWS, request_id="r"),
        "sequence": lambda m: pca.partial_fit(m, ROWS, **numbered),
        "score": lambda m: score(m, learning={}, request_id="r"),
        "score-sequence": lambda m: score(m, learning={"producer_id": "p"}, sequence=1),
        "fit": lambda m: pca.fit(m, ROWS, replace=True, request_id="r"),
        "merge": lambda m: pca.merge(m, ["source"], replace=True, request_id="r"),
        "import": lambda m: pca.import_model(
            m, io.BytesIO(file.getvalue()), replace=True, request_id="r"
        ),
        "tag": lambda m: stub.TagRevision(
            pb.TagRevisionRequest(model_id=m, tag="t", request_id="r")
        ),
        "delete": lambda m: stub.DeleteModel(pb.DeleteModelRequest(model_id=m, request_id="r")),
    }


def test_a_repeat_waits_for_the_standby_as_a_first_write_does(pair, start_server):
    primary, standby = pair
    server = start_server(store=primary.new_database())
    with streampca.Client(server.address) as pca, ThreadPoolExecutor(16) as pool:
        pca.fit("source", ROWS)
        calls = writes(pca, server.stub())
        for name, write in calls.items():
            pca.fit(name, ROWS)
            write(name)
        calls["last sequence"] = lambda _: pca.get_last_sequence("sequence", "p")
        calls["unsuitable"] = lambda _: pca.partial_fit("request", ROWS[:, :2], request_id="r")
        with away(standby):
            repeats = {pool.submit(call, name): name for name, call in calls.items()}
            assert not [repeats[each] for each in wait(repeats, timeout=1).done]
            assert pca.get_model("source").n_samples == 30
            await_health(server.address, "NOT_SERVING")
        for repeat in repeats:
            repeat.result()
        await_health(server.address, "SERVING")
        assert pca.get_model("request").n_samples == 60
    assert "the store is down" in server.log.read_text()


@pytest.mark.parametrize("how", ["cancel", "terminate"])
def test_a_commit_whose_wait_is_ended_is_not_acknowledged(pair, start_server, how):
    primary, standby = pair
    url = primary.new_database()
    first, second = start_server(store=url), start_server(store=url)
    with (
        streampca.Client(first.address, retry_for=0) as one,
        streampca.Client(second.address) as other,
        ThreadPoolExecutor() as pool,
    ):
        other.partial_fit("m", ROWS)
        one.partial_fit("m", ROWS, producer_id="p", sequence=1)
        with away(standby):
            write = pool.submit(one.partial_fit, "m", ROWS, producer_id="p", sequence=3)
            interrupt(primary, how)
            with pytest.raises(streampca.UnavailableError):
                write.result()
            # This refusal says which sequences are counted.
            overlap = pb.PartialFitRequest(
                model_id="m", rows=MATRIX, producer_id="p", first_sequence=2, sequence=4
            )
            refusal = pool.submit(second.stub().PartialFit, overlap)
            assert not wait([refusal], timeout=0.5).done
        assert "up to 3 are counted" in str(refusal.exception())


def test_a_server_starts_and_stops_while_the_standby_is_away(pair, start_server, tmp_path):
    primary, standby = pair
    running = start_server("--drain-seconds=0", store=(url := primary.new_database()))
    with streampca.Client(running.address, timeout=1) as pca:
        pca.fit("m", ROWS)
        with away(standby):
            with pytest.raises(streampca.Error):
                pca.partial_fit("m", ROWS)
            with Server(tmp_path / "late", store=url) as late:
                await_health(late.address, "NOT_SERVING")
            assert running.stop() == 0


def test_rows_retried_across_a_restart_survive_a_promotion(has_postgres, start_server):
    with primary_and_standby() as (primary, standby), ThreadPoolExecutor() as pool:
        hosts = f"{primary.address},{standby.address}"
        server = start_server(store=primary.new_database().replace(primary.address, hosts))
        with (
            streampca.Client(server.address, retry_for=60) as pca,
            streampca.Client(server.address, retry_for=0) as reader,
        ):
            pca.partial_fit("m", ROWS[:10])
            standby.stop(IMMEDIATE)
            write = pool.submit(pca.partial_fit, "m", ROWS[10:20])
            wait_until(primary.waiting_for_standby)
            primary.restart(IMMEDIATE)
            with pytest.raises(streampca.UnavailableError, match="standby"):
                reader.get_model_info("m")
            assert not write.done()
            primary.stop(IMMEDIATE)
            standby.start()
            standby.promote()
            assert write.result().n_samples == 20
            np.testing.assert_allclose(pca.get_model("m").mean, ROWS[:20].mean(axis=0))


def test_writes_leave_an_old_primary_that_still_answers(has_postgres, start_server):
    with primary_and_standby() as (primary, standby):
        hosts = f"{primary.address},{standby.address}"
        server = start_server(store=primary.new_database().replace(primary.address, hosts))
        with streampca.Client(server.address, retry_for=30, timeout=30) as pca:
            pca.partial_fit("m", ROWS)
            standby.promote()
            assert pca.partial_fit("m", ROWS).n_samples == 60
            await_health(server.address, "SERVING")
