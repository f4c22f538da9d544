"""Both clients behind a real nginx: with its defaults, and with the shipped configuration."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import streampca
from tests.mqtt.peers import until
from tests.support.clients import connect
from tests.support.data import ROOT, B
from tests.support.nginx import Nginx, free_address
from tests.support.oracles import assert_is_model_of_b
from tests.support.proxy import Proxy

TALL = np.random.default_rng(0).normal(size=(40_000, 8)).cumsum(axis=1)
WIDE = np.random.default_rng(1).normal(size=(100, 3000))


def with_defaults(directory, upstream, setting=""):
    address = free_address()
    location = f"location / {{ grpc_pass grpc://{upstream}; }}"
    return Nginx(directory, address, f"server {{ listen {address} http2; {setting} {location} }}")


@pytest.fixture
def direct(address):
    with streampca.Client(address) as client:
        yield client


@pytest.fixture
def behind(client_kind, address, tmp_path):
    @contextmanager
    def open_client(upstream=address, setting="", **options):
        with (
            with_defaults(tmp_path, upstream, setting) as nginx,
            connect(client_kind, nginx.address, **options) as client,
        ):
            yield client

    return open_client


@pytest.mark.parametrize("setting", ["", "client_max_body_size 200k;"])
def test_many_small_writes_count_once(behind, direct, model_id, setting, tmp_path):
    batches = np.split(TALL, 80)
    with behind(setting=setting, retry_for=0) as pca:
        counts = [pca.partial_fit(model_id, batch).n_samples for batch in batches]
    assert counts == list(range(500, 40_001, 500))
    assert_allclose(direct.get_covariance(model_id), np.cov(TALL.T))
    assert setting or "too large" not in (tmp_path / "nginx.log").read_text()


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ({}, ""),
        ({"lags": 3, "missing": "skip"}, ""),
        ({"lags": 2, "missing": "impute"}, "client_max_body_size 300k;"),
    ],
)
def test_large_reads_give_what_they_do_directly(behind, direct, model_id, options, setting):
    direct.fit(model_id, TALL[:2000], n_components=6, **options)
    rows = TALL.copy()
    if options:
        rows[::97, 2] = np.nan
    scores, report = direct.transform(model_id, rows), direct.score(model_id, rows, top_sensors=1)
    with behind(setting=setting, retry_for=0) as pca:
        got = pca.transform(model_id, rows)
        assert_allclose(got, scores, atol=1e-10)
        assert (got.gaps, got.revision) == (scores.gaps, scores.revision)
        restored = direct.inverse_transform(model_id, scores)
        assert_allclose(pca.inverse_transform(model_id, got), restored, atol=1e-10)
        scored = pca.score(model_id, rows, top_sensors=1)
    assert_allclose(scored.distance, report.distance)
    assert_equal(scored.sensors, report.sensors)
    assert scored.gaps == report.gaps


def test_a_large_read_uses_one_revision_of_a_busy_model(behind, direct, model_id):
    direct.fit(model_id, TALL[:100])
    is_done = threading.Event()

    def write():
        while not is_done.is_set():
            direct.partial_fit(model_id, 3 * TALL[:50])

    with behind() as pca, ThreadPoolExecutor() as pool:
        pool.submit(write)
        try:
            scores, report = pca.transform(model_id, TALL), pca.score(model_id, TALL)
        finally:
            is_done.set()
    model = direct.get_model(model_id, revision=scores.revision)
    assert_allclose(scores, (TALL - model.mean) @ model.components.T, atol=1e-10)
    model = direct.get_model(model_id, revision=report.revision)
    scores = (TALL - model.mean) @ model.components.T
    assert_allclose(report.t2, (scores**2 / model.explained_variance).sum(axis=1))


def test_a_bad_value_in_a_later_part_can_be_found(behind, direct, model_id):
    direct.fit(model_id, TALL[:100])
    rows = TALL.copy()
    rows[30_000, 1] = np.inf
    with behind() as pca, pytest.raises(streampca.InvalidArgumentError, match="row 30000,"):
        pca.transform(model_id, rows)


def large_writes(pca, direct, model_id):
    def stream():
        with pca.stream(model_id) as opened:
            opened.send(WIDE)

    file = io.BytesIO()
    direct.fit(f"{model_id}-source", WIDE)
    direct.export_model(f"{model_id}-source", file, include_rows=True)
    return [
        lambda: pca.fit(model_id, WIDE),
        lambda: pca.import_model(model_id, io.BytesIO(file.getvalue()), replace=True),
        lambda: pca.partial_fit(model_id, WIDE),
        stream,
    ]


def test_a_large_write_names_the_limit_and_changes_nothing(behind, direct, model_id):
    with behind() as pca:
        for write in large_writes(pca, direct, model_id):
            with pytest.raises(streampca.ResourceExhaustedError, match="client_max_body_size"):
                write()
    with pytest.raises(streampca.NotFoundError):
        direct.get_model_info(model_id)


def test_the_shipped_configuration_takes_them(client_kind, address, direct, model_id, tmp_path):
    site, front = (ROOT / "deploy/nginx/streampca.conf").read_text(), free_address()
    site = site.replace("127.0.0.1:50051", address).replace("127.0.0.1:50443", front)
    with Nginx(tmp_path, front, site), connect(client_kind, front) as pca:
        for write in large_writes(pca, direct, model_id):
            write()
        assert pca.get_model_info(model_id).n_samples == 3 * len(WIDE)


def test_a_write_counts_once_if_the_server_is_lost_within_it(behind, address, model_id):
    with Proxy(address) as link, behind(link.address, "client_max_body_size 0;") as pca:
        for _ in range(10):
            pca.partial_fit(model_id, B)
        link.lose_reply()
        pca.partial_fit(model_id, B)
        assert_is_model_of_b(pca.get_model(model_id), copies=11)
        # The header gets its reply, and after that nginx can only reset the call.
        link.lose_reply(after=1)
        assert pca.partial_fit(f"{model_id}-wide", WIDE).n_samples == len(WIDE)
        assert link.cuts == 2


def test_a_dead_server_is_named_and_then_waited_for(behind, start_server, tmp_path):
    server, log = start_server(), tmp_path / "nginx.log"
    with behind(server.address, retry_for=60) as pca, ThreadPoolExecutor() as pool:
        for _ in range(10):
            pca.partial_fit("b", B)
        server.kill()
        with pytest.raises(streampca.UnavailableError, match="a proxy answers there"):
            streampca.Client(pca.address, retry_for=0).get_model("b")
        n_refused = log.read_text().count("refused")
        write = pool.submit(pca.partial_fit, "b", B)
        until(lambda: log.read_text().count("refused") > n_refused)
        server.start()
        assert write.result().n_samples == 44
