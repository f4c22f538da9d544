"""Fit, PartialFit and MergeModels, as the proto describes them."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose

import streampca
from streampca.v1 import pca_pb2 as pb
from tests.rpc import raw
from tests.rpc.raw import add, assert_holds, call, chunk, fit, header, info, matrix, refused
from tests.support.data import B, correlated

COMMIT = {"commit": {}}

OTHER_DEFAULTS = {"standardize": False, "half_life": np.inf, "lags": 0, "missing": "MISSING_REFUSE"}


@pytest.mark.parametrize("form", raw.FORMS)
@pytest.mark.parametrize("streamed", [False, True])
def test_fit_describes_the_model_in_the_form_of_the_rows(stub, model_id, form, streamed):
    if streamed:
        messages = header(model_id), chunk(B[:1], form), chunk(B[1:]), COMMIT
        model = call(stub, "FitStream", *messages).model
    else:
        model = call(stub, "Fit", model_id=model_id, rows=matrix(B, form)).model
    assert (model.id, model.revision, model.n_samples, model.total_weight) == (model_id, 1, 4, 4)
    assert (model.n_features, model.n_components, model.rank, model.noise_variance) == (2, 2, 2, 0)
    assert model.options == pb.Options(all_components=True, whiten=False, **OTHER_DEFAULTS)
    assert (model.mean, model.scale, model.feature_names) == ([0, 0], [1, 1], [])
    assert_allclose(model.explained_variance, [200 / 3, 50 / 3])
    assert_allclose(model.explained_variance_ratio, [0.8, 0.2])
    assert_allclose(model.singular_values, np.sqrt([200, 50]))
    assert_allclose(raw.array(model.components), [[0.6, 0.8], [0.8, -0.6]])
    assert bool(model.components.values) == (form == "list")


@pytest.mark.parametrize("method", ["Fit", "PartialFit"])
@pytest.mark.parametrize("shape", [(30, 4), (4, 4), (3, 9)])
def test_moments_stand_in_for_rows(stub, model_id, method, shape):
    rows = correlated(*shape)
    call(stub, method, model_id=model_id, moments=raw.moments(rows))
    assert_holds(stub, model_id, rows)


def test_a_stream_mixes_rows_weights_and_moments_split_at_any_byte(stub, model_id):
    rows = correlated(40, 5)
    summary = raw.moments(rows[2:])
    scatter, summary.scatter = summary.scatter, summary.scatter[:13]
    pieces = [
        {"rows": matrix(rows[:2]), "weights": [1, 1]},
        {"moments": summary},
        {"more_scatter": scatter[13:50]},
        {"more_scatter": scatter[50:]},
    ]
    call(stub, "FitStream", header(model_id), *({"chunk": each} for each in pieces), COMMIT)
    assert_holds(stub, model_id, rows)


@pytest.mark.parametrize("method", ["Fit", "PartialFit"])
def test_weights_count_as_repeats(stub, model_id, method):
    call(stub, method, model_id=model_id, rows=matrix(B), weights=[3, 3, 1, 1])
    model = raw.get(stub, model_id)
    assert (model.n_samples, model.total_weight) == (4, 8)
    assert_allclose(model.explained_variance, [600 / 7, 50 / 7])


def test_partial_fit_continues_a_fit_and_matches_columns_by_name(stub, model_id):
    rows = correlated(12, 3)
    fit(stub, model_id, rows[:4], feature_names=list("abc"))
    second = add(stub, model_id, rows[4:8, [2, 0, 1]], feature_names=list("cab"))
    third = add(stub, model_id, rows[8:])
    assert second == pb.PartialFitResponse(revision=2, n_samples=8)
    assert third == pb.PartialFitResponse(revision=3, n_samples=12)
    assert_holds(stub, model_id, rows)


def test_the_header_and_each_batch_get_one_reply_in_order(stub, model_id):
    rows, opening = correlated(300, 3), header(model_id, producer_id="p")
    batches = [chunk(rows[i : i + 1], sequence=2 * i + 1) for i in range(300)]
    first, *replies = call(stub, "PartialFitStream", opening, *batches)
    assert first == pb.PartialFitStreamResponse()
    assert [(r.sequence, r.n_samples) for r in replies] == [(2 * i + 1, i + 1) for i in range(300)]

    again, *repeats = call(stub, "PartialFitStream", opening, *batches[-3:], batches[0])
    assert (again.sequence, again.revision, again.n_samples) == (599, replies[-1].revision, 300)
    assert again.info == info(stub, model_id)
    assert [reply.duplicate for reply in repeats] == [True] * 4
    assert_holds(stub, model_id, rows)


def test_without_a_producer_a_batch_sent_twice_counts_twice(stub, model_id):
    replies = call(stub, "PartialFitStream", header(model_id), *[chunk(B, sequence=1)] * 2)
    assert [reply.sequence for reply in replies] == [0, 1, 1]
    assert_holds(stub, model_id, np.tile(B, (2, 1)))


def test_a_request_id_protects_a_streamed_batch(stub, model_id):
    batch = chunk(B, request_id="r")
    _, first, second = call(stub, "PartialFitStream", header(model_id), batch, batch)
    assert (first.duplicate, second.duplicate) == (False, True)
    assert add(stub, model_id, B, request_id="r").duplicate
    assert_holds(stub, model_id, B)


def test_promise_4_whole_a_batch_in_pieces_counts_whole_or_not_at_all(stub, model_id):
    opening = header(model_id, producer_id="p")
    pieces = chunk(B[:1], more=True, sequence=99), chunk(B[1:], sequence=1)
    assert [r.sequence for r in call(stub, "PartialFitStream", opening, *pieces)] == [0, 1]
    with refused("INVALID_ARGUMENT", "INVALID_STREAM"):
        call(stub, "PartialFitStream", opening, chunk(B, more=True, sequence=2))
    with refused("INVALID_ARGUMENT", "INVALID_VALUE", "row 4, column 1"):
        call(stub, "PartialFitStream", opening, chunk(B, more=True), chunk([[1, np.nan]]))
    assert_holds(stub, model_id, B)


@pytest.mark.parametrize(
    ("bad", "code", "reason"),
    [
        (chunk([[1, np.inf]]), "INVALID_ARGUMENT", "INVALID_VALUE"),
        (chunk([[1, 2, 3]]), "INVALID_ARGUMENT", "COLUMN_MISMATCH"),
        (
            {"chunk": {"moments": {"n_samples": 2**53, "mean": [0, 0], "scatter": bytes(24)}}},
            "RESOURCE_EXHAUSTED",
            "STATE_LIMIT",
        ),
    ],
    ids=["value", "width", "state limit"],
)
def test_batches_before_a_refused_one_are_acknowledged(stub, model_id, bad, code, reason):
    for attempt in range(5):
        name, replies = f"{model_id}-{attempt}", []
        messages = header(name), *[chunk(B)] * 40, bad, chunk(B)
        with refused(code, reason):
            replies.extend(
                stub.PartialFitStream(pb.PartialFitStreamRequest(**each) for each in messages)
            )
        assert len(replies) == 41
        assert_holds(stub, name, np.tile(B, (40, 1)))


@pytest.mark.parametrize("exists", [False, True])
def test_promise_4_whole_a_fit_whose_source_raises_changes_nothing(stub, model_id, exists):
    def messages():
        yield pb.FitStreamRequest(**header(model_id, replace=True))
        yield pb.FitStreamRequest(**chunk(B[:2]))
        raise OSError("the sensor is unplugged")

    if exists:
        fit(stub, model_id, B)
    for _ in range(10):
        with pytest.raises(grpc.RpcError):
            stub.FitStream(messages())
    # The next write takes the next number, so none came between.
    assert add(stub, model_id, B).revision == 1 + exists
    assert_holds(stub, model_id, np.tile(B, (1 + exists, 1)))


def test_promise_8_no_silent_overwrite(pca, stub, model_id):
    pca.fit(model_id, B, n_components=1)
    pca.tag(model_id, "first")
    with pytest.raises(streampca.AlreadyExistsError):
        pca.fit(model_id, 2 * B)
    for options in ({"n_components": 1.0}, {"whiten": True}, {"standardize": True}):
        with pytest.raises(streampca.FailedPreconditionError, match=next(iter(options))):
            pca.partial_fit(model_id, B, **options)
    assert_holds(stub, model_id, B)

    assert pca.fit(model_id, correlated(5, 3), replace=True).revision == 2
    assert_holds(stub, model_id, correlated(5, 3))
    assert_holds(stub, model_id, B, tag="first")


def test_merge_equals_one_fit_and_leaves_its_sources(pca, stub, model_id):
    rows, sources = correlated(30, 3), [f"{model_id}-{i}" for i in range(3)]
    fit(stub, sources[0], rows[:20], feature_names=list("abc"))
    add(stub, sources[1], rows[20:21, ::-1], feature_names=list("cba"))
    add(stub, sources[2], rows[21:])
    assert pca.merge(model_id, sources).feature_names == tuple("abc")
    assert_holds(stub, model_id, rows)
    assert_holds(stub, sources[0], rows[:20])
    pca.merge(sources[0], sources, replace=True)
    assert_holds(stub, sources[0], rows)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_merge_takes_unset_options_from_sources_that_agree(stub, model_id, as_bytes):
    sources = [f"{model_id}-{count}" for count in (1, 2)]
    for count, source in enumerate(sources, 1):
        fit(stub, source, B, options={"n_components": count, "whiten": True})
    fields = {"model_id": model_id, "source_ids": sources, "as_bytes": as_bytes}
    with refused("FAILED_PRECONDITION", "OPTIONS_CONFLICT", "n_components"):
        call(stub, "MergeModels", **fields)
    model = call(stub, "MergeModels", **fields, options={"variance_share": 0.5}).model
    assert model.options == pb.Options(variance_share=0.5, whiten=True, **OTHER_DEFAULTS)
    assert bool(model.components.data) == as_bytes
