"""What the store keeps, and for how long."""

import asyncio
import time
from contextlib import closing

import numpy as np
import pytest

import streampca
from streampca_server.registry.cache import Cache
from streampca_server.registry.catalogue import Catalogue
from streampca_server.registry.reader import Reader
from streampca_server.registry.solver_pool import SolverPool
from streampca_server.storage.sqlite import Sqlite
from streampca_server.storage.store import Store
from tests.rpc.raw import add, assert_holds, call, fit, get, header, info, matrix, refused
from tests.support.data import B, correlated
from tests.support.guarded import READ, WRITE, tokens_flag

HOUR, MIB = 3600, 1 << 20


@pytest.fixture
def sweep_after(monkeypatch):
    """Runs on a server's store the sweep that it would run some hours from now."""

    async def sweep(directory):
        with closing(Store(Sqlite(directory))) as store:
            cache = Cache(MIB)
            await Catalogue(store, cache, Reader(store, cache, SolverPool(1, 1 << 30))).expire()

    def run(server, hours):
        later = time.time() + hours * HOUR
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            asyncio.run(sweep(server.store))

    return run


def serve_next(stub, model_id, rows):
    return get(stub, model_id, revision=add(stub, model_id, rows).revision, as_bytes=True).revision


def assert_gone(stub, model_id, revision):
    with refused("NOT_FOUND", "REVISION_NOT_FOUND", "no longer kept"):
        get(stub, model_id, revision=revision)


def test_promise_6_reversible_for_a_day_and_promise_3_once_within_its_time(
    start_server, sweep_after
):
    server = start_server()
    stub = server.stub()
    fitted = fit(stub, "m", B).revision
    plain, tagged, untagged, newest = (serve_next(stub, "m", B) for _ in range(4))
    for name, revision in [("kept", tagged), ("dropped", untagged)]:
        call(stub, "TagRevision", model_id="m", tag=name, revision=revision)
    call(stub, "DeleteTag", model_id="m", tag="dropped")
    request, producer = {"request_id": "r"}, {"producer_id": "p", "sequence": 1}
    for claim in (request, producer):
        add(stub, "m", B, **claim)

    sweep_after(server, 23.9)
    assert [get(stub, "m", revision=r).n_samples for r in (plain, untagged)] == [8, 16]
    assert add(stub, "m", B, **request).duplicate

    sweep_after(server, 24.1)
    assert_gone(stub, "m", plain)
    assert_gone(stub, "m", untagged)
    assert not add(stub, "m", B, **request).duplicate

    sweep_after(server, 7 * 24 - 0.1)
    assert add(stub, "m", B, **producer).duplicate
    sweep_after(server, 7 * 24 + 0.1)
    assert not add(stub, "m", B, **producer).duplicate
    assert [get(stub, "m", revision=r).n_samples for r in (fitted, tagged, newest)] == [4, 12, 20]


def test_promise_6_reversible_within_64_mib_of_newer_revisions(stub, model_id):
    # Each revision takes 2.5 MiB: two components, and three vectors as long.
    rows = np.random.default_rng(0).normal(size=(3, 65_536))
    fitted = fit(stub, model_id, rows, options={"n_components": 2}).revision
    served = [serve_next(stub, model_id, rows[:1]) for _ in range(2)]
    call(stub, "TagRevision", model_id=model_id, tag="kept", revision=served[0])
    served += [serve_next(stub, model_id, rows[:1]) for _ in range(28)]
    assert_gone(stub, model_id, served[1])
    for revision in (fitted, served[0], served[-24]):
        assert get(stub, model_id, revision=revision).n_samples == revision + 2
    call(stub, "DeleteModel", model_id=model_id)


def test_a_transform_keeps_its_revision_until_that_is_deleted(start_server, sweep_after):
    server = start_server()
    stub, kept = server.stub(), []
    fitted = fit(stub, "m", B).revision
    call(stub, "Transform", model_id="m", rows=matrix(B), keep_revision=True)
    early, plain = serve_next(stub, "m", B), serve_next(stub, "m", B)
    add(stub, "m", B)
    for choice in ({"revision": early}, {}):
        asked = header("m", keep_revision=True, follow=True, **choice)
        kept += [call(stub, "TransformStream", asked, {"rows": matrix(B)})[0].revision]
    call(stub, "TagRevision", model_id="m", tag="t", revision=early)
    call(stub, "DeleteTag", model_id="m", tag="t")
    serve_next(stub, "m", B)

    sweep_after(server, 1000)
    assert_gone(stub, "m", plain)
    assert [get(stub, "m", revision=r).n_samples for r in kept] == [8, 16]
    assert (info(stub, "m").kept_revisions, info(stub, "m").fitted_revisions) == (kept, [fitted])
    call(stub, "DeleteRevision", model_id="m", revision=early)
    assert_gone(stub, "m", early)
    assert info(stub, "m").kept_revisions == kept[1:]


def test_scores_outlive_a_busy_models_revision_and_readers_keep_only_so_many(
    start_server, tmp_path
):
    # Each revision takes 8 MiB: five components, and three vectors as long.
    rows = np.random.default_rng(0).normal(size=(6, 131_072))
    address = start_server(tokens_flag(tmp_path)).address
    with (
        streampca.Client(address, credentials=streampca.Credentials(token=WRITE)) as writer,
        streampca.Client(address, credentials=streampca.Credentials(token=READ)) as reader,
    ):
        writer.partial_fit("m", rows, n_components=5)
        scores, kept = reader.transform("m", rows), []
        for _ in range(8):
            writer.partial_fit("m", rows[0] + 1)
            kept += [reader.transform("m", rows[0], keep_revision=True).revision]
        writer.partial_fit("m", rows[0])
        with pytest.raises(streampca.PermissionDeniedError, match="keeps 8 revisions"):
            reader.transform("m", rows[0], keep_revision=True)
        kept += [writer.transform("m", rows[0], keep_revision=True).revision]
        assert list(reader.get_model_info("m").kept_revisions) == kept
        writer.partial_fit("m", rows[0])
        writer.transform("m", rows[0])

        with pytest.raises(streampca.NotFoundError, match="no longer kept"):
            reader.get_model("m", revision=scores.revision)
        np.testing.assert_allclose(reader.inverse_transform("m", scores), rows, atol=1e-10)


def test_compaction_keeps_the_disk_flat_and_the_revisions_that_must_stay(start_server):
    server, rows = start_server(), correlated(300, 256)
    stub, sizes = server.stub(), []
    fit(stub, "m", rows, options={"n_components": 2})
    add(stub, "m", rows + 1)
    call(stub, "TagRevision", model_id="m", tag="early")
    # Each round would add 10 MB to a log that was never compacted.
    for _ in range(3):
        for _ in range(40):
            add(stub, "m", rows)
        sizes.append(sum(file.stat().st_size for file in server.store.iterdir()))
    assert max(sizes) < 16 * MIB

    server.restart()
    stub = server.stub()
    assert_holds(stub, "m", rows, revision=1)
    assert_holds(stub, "m", np.vstack([rows, rows + 1]), tag="early")
    assert_holds(stub, "m", np.vstack([rows + 1, np.tile(rows, (121, 1))]))
