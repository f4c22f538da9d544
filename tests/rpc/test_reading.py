"""Transform, its inverse, and the calls that describe and manage models."""

import time

import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from numpy.testing import assert_allclose

from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import B_SCORES, add, call, fit, get, header, info, matrix, refused
from tests.support.data import B, correlated


@pytest.mark.parametrize("form", raw.FORMS)
def test_unary_projections_are_answered_in_kind(stub, model_id, form):
    fit(stub, model_id, B, feature_names=["a", "b"])
    swapped = {"rows": matrix(B[:, ::-1], form), "feature_names": ["b", "a"]}
    there = call(stub, "Transform", model_id=model_id, **swapped)
    back = call(stub, "InverseTransform", model_id=model_id, scores=there.scores)
    assert there.scores.data_type == back.rows.data_type == raw.FORMS[form]
    assert (there.revision, back.revision, back.feature_names) == (1, 1, ["a", "b"])
    assert_allclose(raw.array(there.scores), B_SCORES, atol=1e-12)
    assert_allclose(raw.array(back.rows), B, rtol=1e-6)


def test_each_streamed_message_is_answered_in_kind_and_in_order(stub, model_id):
    fit(stub, model_id, B, feature_names=["a", "b"])
    forms = [*raw.FORMS, "list"]
    rows = [{"rows": matrix(B[i : i + 1], form)} for i, form in enumerate(forms)]
    there = [reply.scores for reply in call(stub, "TransformStream", header(model_id), *rows)]
    back = call(stub, "InverseTransformStream", header(model_id), *({"scores": s} for s in there))
    assert [reply.rows.data_type for reply in back] == [raw.FORMS[form] for form in forms]
    assert [reply.feature_names for reply in back] == [["a", "b"], [], [], []]
    assert_allclose(raw.array(*there), B_SCORES, atol=1e-12)
    assert_allclose(raw.array(*(reply.rows for reply in back)), B, rtol=1e-6)


@pytest.mark.parametrize("form", raw.FORMS)
def test_no_rows_give_no_scores(stub, model_id, form):
    fit(stub, model_id, B, options={"n_components": 1})
    scores = call(stub, "Transform", model_id=model_id, rows=matrix(B[:0], form)).scores
    assert (scores.rows, scores.columns) == (0, 1)


@pytest.mark.parametrize(("follow", "revisions"), [(False, [1, 1]), (True, [1, 2])])
@pytest.mark.parametrize("tag", ["", "live"])
def test_a_stream_keeps_one_revision_unless_it_follows(stub, model_id, follow, revisions, tag):
    fit(stub, model_id, B)
    call(stub, "TagRevision", model_id=model_id, tag="live")
    with raw.Conversation(stub, "TransformStream") as stream:
        stream.send(header(model_id, follow=follow, tag=tag))
        before = stream.ask({"rows": matrix(B)})
        fit(stub, model_id, B + 100, replace=True)
        call(stub, "TagRevision", model_id=model_id, tag="live")
        after = stream.ask({"rows": matrix(B + 100 * follow)})
    assert [before.revision, after.revision] == revisions
    assert_allclose(raw.array(after.scores), B_SCORES, atol=1e-12)


def test_a_model_with_too_few_rows_is_described_but_not_decomposed(stub, model_id):
    started = time.time()
    add(stub, model_id, B[:1], feature_names=["a", "b"], options={"whiten": True})
    found = info(stub, model_id)
    assert (found.id, found.revision, found.n_samples, found.n_features) == (model_id, 1, 1, 2)
    assert (found.feature_names, found.options.whiten) == (["a", "b"], True)
    assert started <= found.create_time.ToMicroseconds() / 1e6 <= time.time()
    for method in ("GetModel", "GetComponents", "GetCovariance"):
        with refused("FAILED_PRECONDITION", "TOO_FEW_ROWS"):
            call(stub, method, model_id=model_id)
    with refused("FAILED_PRECONDITION", "TOO_FEW_ROWS"):
        call(stub, "Transform", model_id=model_id, rows=matrix(B))
    add(stub, model_id, B[1:])
    later = info(stub, model_id)
    assert later.create_time == found.create_time
    assert later.update_time.ToMicroseconds() > found.update_time.ToMicroseconds()


@pytest.mark.parametrize("as_bytes", [False, True])
def test_matrices_come_as_lists_unless_bytes_are_asked_for(stub, model_id, as_bytes):
    rows = correlated(20, 3)
    components = raw.array(fit(stub, model_id, rows, options={"standardize": True}).components)
    fields = {"model_id": model_id, "as_bytes": as_bytes}
    for found, expected in [
        (get(stub, **fields).components, components),
        (call(stub, "GetComponents", **fields)[0].rows, components),
        (call(stub, "GetCovariance", **fields)[0].rows, np.cov(rows.T)),
    ]:
        assert bool(found.data) == as_bytes
        assert_allclose(raw.array(found), expected)


def test_pages_hold_every_model_once_in_order(pca, stub, model_id):
    ids = [f"{model_id}/{end}" for end in [*map(str, range(101)), "Z", "a b", "é", "😀"]]
    for each in reversed(ids):
        add(stub, each, B, feature_names=["a", "b"])
    first = call(stub, "ListModels", id_prefix=model_id)
    assert len(first.models) == 100
    assert not any(model.feature_names for model in first.models)

    found, token = [], ""
    for _ in range(15):
        page = call(stub, "ListModels", id_prefix=model_id, page_size=7, page_token=token)
        found, token = found + [model.id for model in page.models], page.next_page_token
    assert (found, token) == (sorted(ids), "")
    assert [model.id for model in pca.list_models(prefix=model_id)] == sorted(ids)


def test_a_page_holds_at_most_a_thousand(stub, model_id):
    requests = (
        pb.PartialFitRequest(model_id=f"{model_id}{i}", rows=matrix(B)) for i in range(1001)
    )
    for future in [stub.PartialFit.future(request) for request in requests]:
        future.result()
    page = call(stub, "ListModels", id_prefix=model_id, page_size=2**32 - 1)
    assert (len(page.models), bool(page.next_page_token)) == (1000, True)


@pytest.mark.parametrize("prefix", ["a", "A", "%", "_", "a ", "'"])
def test_a_prefix_is_plain_text(stub, model_id, prefix):
    ends = ["a", "a b", "Ab", "%x", "_x", "'; --"]
    for end in ends:
        add(stub, model_id + end, B)
    found = [model.id for model in call(stub, "ListModels", id_prefix=model_id + prefix).models]
    assert found == [model_id + end for end in ends if end.startswith(prefix)]


def test_tags_are_set_moved_and_deleted(stub, model_id):
    tag = {"model_id": model_id, "tag": "prod"}
    add(stub, model_id, B)
    assert call(stub, "TagRevision", **tag).revision == 1
    add(stub, model_id, B)
    assert (get(stub, **tag).revision, get(stub, model_id, tag="latest").revision) == (1, 2)
    assert call(stub, "TagRevision", **tag, revision=2).revision == 2
    assert info(stub, model_id).tags == {"prod": 2}
    assert call(stub, "ListModels", id_prefix=model_id).models[0].tags == {"prod": 2}
    assert call(stub, "DeleteTag", **tag).revision == 2
    with refused("NOT_FOUND", "TAG_NOT_FOUND", "prod"):
        get(stub, **tag)
    assert get(stub, model_id, revision=1).n_samples == 4


def test_only_an_earlier_untagged_revision_can_be_deleted(pca, stub, model_id):
    for scale in (1, 2, 3):
        pca.fit(model_id, scale * B, replace=True)
    pca.tag(model_id, "kept", 2)
    for revision, why in [(2, "kept"), (3, "newest")]:
        with refused("FAILED_PRECONDITION", "REVISION_IN_USE", why):
            call(stub, "DeleteRevision", model_id=model_id, revision=revision)
    pca.delete_revision(model_id, 1)
    assert info(stub, model_id).fitted_revisions == [2, 3]
    for method in ("GetModel", "GetCovariance", "DeleteRevision"):
        with refused("NOT_FOUND", "REVISION_NOT_FOUND"):
            call(stub, method, model_id=model_id, revision=1)


def test_deleting_the_fit_that_a_model_grew_from_keeps_its_rows(stub, model_id):
    fit(stub, model_id, B)
    get(stub, model_id, revision=add(stub, model_id, 2 * B).revision)
    assert call(stub, "DeleteRevision", model_id=model_id, revision=1).revision == 1
    raw.assert_holds(stub, model_id, np.vstack([B, 2 * B]))


def test_covariance_stays_with_fitted_revisions_and_those_tagged_while_latest(stub, model_id):
    rows = correlated(16, 2)
    fit(stub, model_id, rows[:4])
    add(stub, model_id, rows[4:8])
    call(stub, "TagRevision", model_id=model_id, tag="then")
    get(stub, model_id, revision=add(stub, model_id, rows[8:12]).revision)
    add(stub, model_id, rows[12:])
    raw.assert_holds(stub, model_id, rows[:4], revision=1)
    raw.assert_holds(stub, model_id, rows[:8], tag="then")
    raw.assert_holds(stub, model_id, rows, revision=4)
    with refused("FAILED_PRECONDITION", "MOMENTS_NOT_KEPT"):
        call(stub, "GetCovariance", model_id=model_id, revision=3)


@pytest.mark.parametrize("service", ["", "streampca.v1.PcaService"])
def test_health(server, service):
    request = health_pb2.HealthCheckRequest(service=service)
    reply = health_pb2_grpc.HealthStub(server.channel()).Check(request)
    assert reply.status == reply.SERVING


def test_reflection_gives_the_contract(server):
    database = ProtoReflectionDescriptorDatabase(server.channel())
    assert {"streampca.v1.PcaService", "grpc.health.v1.Health"} <= set(database.get_services())
    contract = database.FindFileContainingSymbol("streampca.v1.PcaService")
    assert contract.SerializeToString() == pb.DESCRIPTOR.serialized_pb
    assert all(database.FindFileByName(name).name == name for name in contract.dependency)
