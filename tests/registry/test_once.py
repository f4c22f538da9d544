"""Promises 2 and 3: what is acknowledged survives a crash, and a retried write counts once."""

import threading
from contextlib import suppress

import grpc
import numpy as np
import pytest

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import add, assert_holds, call, chunk, fit, header, info
from tests.support.clients import connect
from tests.support.data import B, correlated
from tests.support.proxy import Proxy

SMALL = correlated(10, 3)
# Its moments take two messages.
LARGE = correlated(700, 600)


@pytest.fixture
def proxy(address):
    with Proxy(address) as running:
        yield running


@pytest.fixture
def pca(client_kind, proxy):
    with connect(client_kind, proxy.address, retry_for=20) as client:
        yield client


def test_promise_2_durable_a_killed_stream_resumes_by_sequence(start_server):
    server, rows = start_server(), correlated(6000, 6)
    batches = [chunk(rows[i : i + 2], sequence=i + 2) for i in range(0, len(rows), 2)]
    acknowledged = 0
    for kill_at in (500, 2500, None):
        with raw.Conversation(server.stub(), "PartialFitStream") as stream:
            position = stream.ask(header("m", producer_id="p")).sequence
            assert position >= acknowledged
            if position:
                assert_holds(server.stub(), "m", rows[:position])
            # Starting early shows that a batch sent again is harmless.
            for batch in batches[max(0, position // 2 - 5) : kill_at and kill_at // 2 + 700]:
                stream.send(batch)
            stream.end()
            with suppress(grpc.RpcError):
                for reply in stream.call:
                    acknowledged = max(acknowledged, reply.sequence)
                    if reply.sequence == kill_at:
                        server.restart()
    assert acknowledged == len(rows)
    assert_holds(server.stub(), "m", rows)


def test_promise_2_durable_an_sdk_stream_rides_out_a_kill(client_kind, start_server):
    server, rows = start_server(), correlated(3000, 6)
    restart = threading.Thread(target=server.restart)
    with connect(client_kind, server.address) as pca, pca.stream("m") as stream:
        for start in range(0, len(rows), 10):
            stream.send(rows[start : start + 10])
            if start == 1000:
                restart.start()
            if start % 50 == 0:
                stream.flush()
    restart.join()
    assert_holds(server.stub(), "m", rows)


@pytest.mark.parametrize("rows", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("replace", [False, True])
def test_promise_3_once_a_fit_whose_reply_is_lost(pca, proxy, stub, model_id, rows, replace):
    proxy.lose_reply()
    assert pca.fit(model_id, rows, replace=replace, n_components=2).revision == 1
    assert (proxy.cuts, info(stub, model_id).revision) == (1, 1)
    assert_holds(stub, model_id, rows)


@pytest.mark.parametrize("rows", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("request_id", [None, "mine"])
def test_promise_3_once_a_batch_whose_reply_is_lost(pca, proxy, stub, model_id, rows, request_id):
    proxy.lose_reply(after=rows is LARGE)  # A stream's first reply is to its header.
    done = pca.partial_fit(model_id, rows, request_id=request_id, n_components=2)
    assert (proxy.cuts, done.revision, done.n_samples) == (1, 1, len(rows))
    assert_holds(stub, model_id, rows)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_promise_3_once_an_upload_that_is_cut(pca, proxy, stub, model_id, method):
    proxy.cut_upload(after_bytes=1_200_000)
    assert getattr(pca, method)(model_id, LARGE, n_components=2).revision == 1
    assert proxy.cuts == 1
    assert_holds(stub, model_id, LARGE)


def test_promise_3_once_a_stream_whose_replies_are_lost(pca, proxy, stub, model_id):
    with pca.stream(model_id) as stream:
        for batch in np.split(SMALL, 5):
            proxy.lose_reply()
            stream.send(batch)
            stream.flush()
    assert proxy.cuts == 5
    assert_holds(stub, model_id, SMALL)


def test_a_transform_that_is_cut_halfway_gives_each_row_once(pca, proxy, stub, model_id):
    fit(stub, model_id, B)
    rows = correlated(300_000, 2)
    proxy.cut_upload(after_bytes=4_000_000)
    scores = pca.transform(model_id, rows)
    assert proxy.cuts == 1
    np.testing.assert_allclose(scores, rows @ [[0.6, 0.8], [0.8, -0.6]], atol=1e-10)


def test_promise_3_once_a_retried_delete_spares_the_next_model(pca, proxy, stub, model_id):
    fit(stub, model_id, B)
    proxy.lose_reply(meanwhile=lambda: fit(stub, model_id, SMALL))
    pca.delete_model(model_id)
    assert_holds(stub, model_id, SMALL)


def test_promise_3_once_a_retried_tag_does_not_move(pca, proxy, stub, model_id):
    fit(stub, model_id, B)
    proxy.lose_reply(meanwhile=lambda: add(stub, model_id, B))
    assert pca.tag(model_id, "prod") == 1
    found = info(stub, model_id)
    assert (found.revision, found.tags) == (2, {"prod": 1})


def test_promise_3_once_a_retried_removal_succeeds(pca, proxy, stub, model_id):
    fit(stub, model_id, B)
    pca.tag(model_id, "prod")
    fit(stub, model_id, B, replace=True)
    proxy.lose_reply()
    pca.delete_tag(model_id, "prod")
    proxy.lose_reply()
    pca.delete_revision(model_id, 1)
    found = info(stub, model_id)
    assert (proxy.cuts, found.tags, found.fitted_revisions) == (2, {}, [2])


def test_promise_3_once_a_retried_merge_into_a_source(pca, proxy, stub, model_id):
    add(stub, model_id, SMALL[:4])
    add(stub, f"{model_id}-2", SMALL[4:])
    proxy.lose_reply()
    assert pca.merge(model_id, [model_id, f"{model_id}-2"], replace=True).revision == 2
    assert proxy.cuts == 1
    assert_holds(stub, model_id, SMALL)


def test_promise_3_once_a_batch_retried_across_a_merge_into_its_model(pca, proxy, stub, model_id):
    add(stub, f"{model_id}-2", SMALL[4:])
    merge = {"model_id": model_id, "source_ids": [model_id, f"{model_id}-2"], "replace": True}
    proxy.lose_reply(meanwhile=lambda: call(stub, "MergeModels", **merge))
    pca.partial_fit(model_id, SMALL[:4])
    assert_holds(stub, model_id, SMALL)


def test_racing_copies_of_a_request_count_once(stub, model_id):
    request = pb.PartialFitRequest(model_id=model_id, rows=raw.matrix(B), request_id="r")
    replies = [each.result() for each in [stub.PartialFit.future(request) for _ in range(50)]]
    assert sum(not reply.duplicate for reply in replies) == 1
    assert_holds(stub, model_id, B)


KEYS = {"request": {"request_id": "r"}, "producer": {"producer_id": "p", "sequence": 1}}
with_each_key = pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)


def refused_as_replaced():
    return raw.refused("FAILED_PRECONDITION", "MODEL_REPLACED")


@pytest.fixture(params=["fit", "merge", "import"])
def replace(request, address, model_id, tmp_path):
    """Puts a model of SMALL in place of the test's model."""

    def replace():
        with streampca.Client(address) as pca:
            pca.fit(other := f"{model_id}-other", SMALL, replace=True)
            if request.param == "fit":
                pca.fit(model_id, SMALL, replace=True)
            elif request.param == "merge":
                pca.merge(model_id, [other], replace=True)
            else:
                pca.export_model(other, tmp_path / "model")
                pca.import_model(model_id, tmp_path / "model", replace=True)

    return replace


@with_each_key
@pytest.mark.parametrize("starts_with_fit", [False, True])
def test_a_job_is_learned_again_once_its_model_is_deleted(stub, model_id, key, starts_with_fit):
    for _ in range(2):
        (fit if starts_with_fit else add)(stub, model_id, SMALL[:4], request_id="first")
        assert [add(stub, model_id, SMALL[4:], **key).duplicate for _ in range(2)] == [False, True]
        assert_holds(stub, model_id, SMALL)
        call(stub, "DeleteModel", model_id=model_id)


@with_each_key
@pytest.mark.parametrize("rows", [B, SMALL], ids=["other columns", "same columns"])
def test_a_repeat_is_refused_once_the_model_is_replaced(stub, model_id, replace, key, rows):
    add(stub, model_id, rows, **key)
    replace()
    # A merge into itself keeps the model's rows, and these are not among them.
    call(stub, "MergeModels", model_id=model_id, source_ids=[model_id], replace=True)
    with refused_as_replaced():
        add(stub, model_id, rows, **key)
    assert_holds(stub, model_id, SMALL)


def test_a_producer_goes_on_after_a_replacement(stub, model_id, replace):
    def send(sequence):
        return add(stub, model_id, SMALL, producer_id="p", sequence=sequence).duplicate

    send(5)
    replace()
    assert [send(6), send(7), send(6)] == [False, False, True]
    with refused_as_replaced():
        send(5)
    call(stub, "DeleteModel", model_id=model_id)
    assert [send(1), send(1)] == [False, True]


def test_a_late_fit_neither_undoes_a_replacement_nor_describes_it(stub, model_id, replace):
    fit(stub, model_id, B, replace=True, request_id="r")
    replace()
    with refused_as_replaced():
        fit(stub, model_id, B, replace=True, request_id="r")
    assert_holds(stub, model_id, SMALL)


def test_a_late_retry_is_not_added_to_a_model_restored_with_its_rows(pca, stub, model_id, tmp_path):
    add(stub, model_id, SMALL, request_id="r")
    pca.export_model(model_id, tmp_path / "model")
    pca.delete_model(model_id)
    pca.import_model(model_id, tmp_path / "model")
    with refused_as_replaced():
        add(stub, model_id, SMALL, request_id="r")


@with_each_key
def test_a_repeat_is_a_duplicate_after_merges_into_the_model_itself(stub, model_id, key):
    add(stub, model_id, SMALL, **key)
    for _ in range(2):
        call(stub, "MergeModels", model_id=model_id, source_ids=[model_id], replace=True)
    assert add(stub, model_id, SMALL, **key).duplicate
    assert_holds(stub, model_id, SMALL)


def test_a_stream_reports_a_batch_that_was_replaced_and_goes_on(pca, proxy, stub, model_id):
    fit(stub, model_id, SMALL)
    with pca.stream(model_id) as stream:
        proxy.lose_reply(meanwhile=lambda: fit(stub, model_id, SMALL[:4], replace=True))
        stream.send(2 * SMALL)
        with pytest.raises(streampca.FailedPreconditionError, match="replaced"):
            stream.flush()
        stream.send(SMALL[4:])
    assert_holds(stub, model_id, SMALL)


def test_the_sdk_tells_of_a_duplicate_but_not_of_its_own_retry(pca, proxy, model_id):
    for key in KEYS.values():
        done = [pca.partial_fit(model_id, SMALL, **key) for _ in range(2)]
        assert [each.duplicate for each in done] == [False, True]
    monitor = pca.monitor(model_id, learn=True, producer_id="monitor")
    reports = [monitor.score(SMALL, sequence=1) for _ in range(2)]
    assert [each.acknowledgement.duplicate for each in reports] == [False, True]
    proxy.lose_reply()
    assert not pca.partial_fit(model_id, SMALL).duplicate
    proxy.lose_reply()
    assert not pca.monitor(model_id, learn=True).score(SMALL).acknowledgement.duplicate
    assert proxy.cuts == 2


def test_a_repeated_tag_gets_the_first_reply_after_the_model_is_deleted(stub, model_id):
    fit(stub, model_id, B)
    first = call(stub, "TagRevision", model_id=model_id, tag="t", request_id="r")
    call(stub, "DeleteModel", model_id=model_id)
    assert call(stub, "TagRevision", model_id=model_id, tag="t", request_id="r") == first


def test_a_model_remembers_its_producers_until_it_is_deleted(stub, model_id):
    batch = {"producer_id": "p", "sequence": 2**63 - 1}
    assert [add(stub, model_id, B, **batch).duplicate for _ in range(2)] == [False, True]
    fit(stub, model_id, B, replace=True)
    with refused_as_replaced():
        add(stub, model_id, B, **batch)
    call(stub, "DeleteModel", model_id=model_id)
    assert not add(stub, model_id, B, **batch).duplicate
