"""The promises, with calls going to two replicas on each kind of store.

The ninth is about a port: see test_workers.py.
"""

from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest

import streampca
from streampca_server.storage import models
from streampca_server.storage.database import open_database
from tests.rpc import raw
from tests.sensors.oracles import assert_learned, cut
from tests.support.data import B, correlated
from tests.support.oracles import assert_is_model_of_b, assert_near, assert_same_model, full_svd
from tests.support.racing import meanwhile, race


@pytest.mark.parametrize("shape", [(400, 6), (24, 9000)], ids=["tall", "wide"])
def test_promise_1_exact_whichever_replica_takes_each_batch(clients, model_id, shape):
    rows = correlated(*shape) + 1e4
    parts = cut(rows, 1, 1, 2, 3, 5, 8)
    race(lambda i: clients[i % 2].partial_fit(model_id, parts[i], n_components=4), range(7))
    first, second = race(lambda pca: pca.get_model(model_id), clients)
    assert_same_model(first, full_svd(rows, n_components=4))
    assert first.components.tobytes() == second.components.tobytes()


def test_promise_2_durable_when_the_replica_that_acknowledged_is_killed(
    start_server, replicas, clients, model_id
):
    doomed = start_server(store=replicas[0].store)
    with streampca.Client(doomed.address) as pca:
        for _ in range(5):
            pca.partial_fit(model_id, B)
        doomed.kill()
    assert_is_model_of_b(clients[0].get_model(model_id), copies=5)


def test_promise_3_once_when_copies_of_each_request_race_on_both(clients, model_id):
    def send_all(pca):
        return [pca.partial_fit(model_id, B, request_id=str(n)).revision for n in range(15)]

    assert race(send_all, clients * 2) == [list(range(1, 16))] * 4
    assert_is_model_of_b(clients[0].get_model(model_id), copies=15)


def test_promise_3_once_a_producer_resumes_on_the_other(replicas, model_id):
    def send(server, *sequences):
        batches = (raw.chunk(B, sequence=sequence) for sequence in sequences)
        header = raw.header(model_id, producer_id="sensor")
        return raw.call(server.stub(), "PartialFitStream", header, *batches)

    send(replicas[0], 1, 2, 3)
    position, *replies = send(replicas[1], 2, 3, 4)
    assert position.sequence == 3
    assert [reply.duplicate for reply in replies] == [True, True, False]
    raw.assert_holds(replicas[0].stub(), model_id, np.tile(B, (4, 1)))


def test_promise_4_whole_a_refused_or_unfinished_write_shows_on_neither(
    replicas, clients, model_id
):
    one, other = clients
    one.fit(model_id, B)
    with pytest.raises(streampca.InvalidArgumentError):
        other.partial_fit(model_id, np.ones((2, 3)))
    with raw.Conversation(replicas[1].stub(), "FitStream") as upload:
        upload.send(raw.header(model_id, replace=True))
        upload.send(raw.chunk(2 * B))
        upload.end()
        assert upload.call.exception() is not None
    for pca in clients:
        assert pca.get_model_info(model_id).revision == 1
        assert_is_model_of_b(pca.get_model(model_id))


def test_promise_5_fresh_on_the_other_while_writers_race(clients, model_id):
    def write_and_read(index):
        writer, reader, revisions = clients[index % 2], clients[1 - index % 2], []
        for _ in range(10):
            revisions.append(writer.partial_fit(model_id, B).revision)
            model = reader.get_model(model_id)
            assert model.revision >= revisions[-1]
            assert_is_model_of_b(model, copies=model.revision)
        return revisions

    assert sorted(np.concatenate(race(write_and_read, range(6)))) == list(range(1, 61))


def test_promise_6_reversible_on_the_other_after_the_model_has_moved(clients, model_id):
    one, other = clients
    one.partial_fit(model_id, B)
    scores = one.transform(model_id, B)
    other.partial_fit(model_id, correlated(9, 2))
    assert other.transform(model_id, B).revision == 2
    assert_near(other.inverse_transform(model_id, scores), B)
    with pytest.raises(streampca.FailedPreconditionError, match="more than one revision"):
        one.inverse_transform(model_id, np.array(scores))


def test_promise_6_reversible_a_model_made_anew_owes_nothing_to_the_deleted_one(clients, model_id):
    one, other = clients
    scores = one.fit_transform(model_id, B)
    one.tag(model_id, "approved")
    other.delete_model(model_id)
    with pytest.raises(streampca.NotFoundError):
        one.transform(model_id, B)

    rows = correlated(9, 3)
    assert other.partial_fit(model_id, rows).revision == 2
    assert_learned(one, model_id, rows)
    assert not one.get_model_info(model_id).tags
    with pytest.raises(streampca.NotFoundError, match="revision 1"):
        one.inverse_transform(model_id, scores)


def test_promise_6_reversible_numbers_never_repeat_while_deletes_race(clients, model_id):
    def churn(seed):
        pca, revisions = clients[seed % 2], []
        for verb in np.random.default_rng(seed).choice(["add", "fit", "delete", "tag"], 30):
            with suppress(streampca.NotFoundError):
                if verb == "add":
                    revisions.append(pca.partial_fit(model_id, B).revision)
                elif verb == "fit":
                    revisions.append(pca.fit(model_id, B, replace=True).revision)
                elif verb == "tag":
                    pca.tag(model_id, "t")
                else:
                    pca.delete_model(model_id)
                assert_near(pca.transform(model_id, B), raw.B_SCORES)
        return revisions

    revisions = sorted(np.concatenate(race(churn, range(4))))
    assert revisions == list(range(1, len(revisions) + 1))


def test_a_tag_set_on_one_moves_and_goes_on_the_other(clients, model_id):
    one, other = clients
    for copies, (writer, reader) in enumerate([(one, other), (other, one)], start=1):
        writer.partial_fit(model_id, B)
        writer.tag(model_id, "approved")
        assert_is_model_of_b(reader.get_model(model_id, tag="approved"), copies)
    one.partial_fit(model_id, 3 * B)
    assert_near(other.get_covariance(model_id, tag="approved"), np.cov(np.tile(B, (2, 1)).T))
    one.delete_tag(model_id, "approved")
    with pytest.raises(streampca.NotFoundError, match="no tag"):
        other.get_model(model_id, tag="approved")


def test_promise_7_steady_signs_as_the_axis_turns_half_way_round(clients, model_id):
    served = []
    for step, angle in enumerate(np.linspace(0, np.pi, 13)):
        axis = np.array([np.cos(angle), np.sin(angle)])
        clients[step % 2].partial_fit(model_id, np.outer([1, -1], axis) * 10.0**step)
        served.append(clients[1 - step % 2].get_model(model_id).components[0])
        assert served[-1] @ axis > 0.99
    # A Fit would point along +x again, so the direction was carried from replica to replica.
    assert_near(served[-1], [-1, 0], 0.01)


def test_promise_8_no_silent_overwrite_when_fits_race(clients, model_id):
    def attempt(scale):
        with suppress(streampca.AlreadyExistsError):
            clients[scale % 2].fit(model_id, scale * B)
            return scale

    (winner,) = filter(None, race(attempt, range(1, 9)))
    assert_learned(clients[0], model_id, winner * B)


def test_promise_8_no_silent_overwrite_when_first_batches_differ_in_options(clients, model_id):
    def attempt(k):
        with suppress(streampca.FailedPreconditionError):
            clients[k % 2].partial_fit(model_id, correlated(20, 8), n_components=k)
            return k

    (winner,) = filter(None, race(attempt, range(1, 9)))
    model = clients[0].get_model(model_id)
    assert (model.n_components, model.n_samples) == (winner, 20)


def test_compaction_races_with_writers_and_readers(replicas, clients, model_id):
    # Each batch is 100 kB in the log, whose budget is a few MB.
    batch, stubs = correlated(100, 128), [server.stub() for server in replicas]
    variances = np.linalg.eigvalsh(np.cov(batch.T, ddof=0))[::-1][:3]
    clients[0].fit(model_id, batch, n_components=3)

    def read(pca):
        model = pca.get_model(model_id)
        n = 100 * model.revision
        assert model.n_samples == n
        assert_near(model.explained_variance, variances * n / (n - 1))

    with meanwhile(*(partial(read, pca) for pca in clients)):
        race(lambda stub: [raw.add(stub, model_id, batch) for _ in range(30)], stubs * 2)
    assert_learned(clients[1], model_id, np.tile(batch, (121, 1)))
    assert_near(clients[0].get_covariance(model_id, revision=1), np.cov(batch.T))
    with closing(open_database(replicas[0].store)) as database, database.reading() as db:
        assert models.get(db, model_id).checkpoint > 1, "the log was never compacted"
