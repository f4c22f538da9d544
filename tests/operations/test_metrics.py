"""The metrics say what really happened."""

import socket
import sys
import time

import numpy as np
import pytest

import streampca
from streampca_server.settings import Settings
from tests.app.launch import failed_start
from tests.rpc import raw
from tests.rpc.raw import refused
from tests.support.data import B, correlated
from tests.support.guarded import READ, tokens_flag
from tests.support.scraping import METRICS, events, scrape
from tests.support.servers import Server

# The server, with another default, so that the test takes no port that is not its own.
WITH_DEFAULT = """
from streampca_server.__main__ import Settings, main
Settings.model_fields["metrics_listen"].default = "{}"
Settings.model_rebuild(force=True)
main()
"""


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("watched"), METRICS) as running:
        yield running


@pytest.fixture
def growth(watched):
    """Gives what has changed since the test began, or since it was last called."""
    last = scrape(watched)

    def since():
        nonlocal last
        before, last = last, scrape(watched)
        changes = {name: value - before.get(name, 0) for name, value in last.items()}
        return {name: change for name, change in changes.items() if change}

    return since


def only(prefix, samples):
    return {k.removeprefix(prefix): v for k, v in samples.items() if k.startswith(prefix)}


def test_calls_and_their_latency_whether_carried_or_not(watched, growth, model_id):
    stub, started = watched.stub(), time.perf_counter()
    raw.fit(stub, model_id, B)
    raw.get(stub, model_id)
    with refused("ALREADY_EXISTS", "MODEL_EXISTS"):
        raw.fit(stub, model_id, B)
    carried = ({"get_model": {"model_id": each}} for each in (model_id, model_id, "absent"))
    with refused("NOT_FOUND", "MODEL_NOT_FOUND"):
        raw.call(stub, "CallStream", *carried)
    elapsed, seen = time.perf_counter() - started, growth()
    assert only("calls_total ", seen) == {
        "OK Fit": 1,
        "ALREADY_EXISTS Fit": 1,
        "OK GetModel": 3,
        "NOT_FOUND GetModel": 1,
        "NOT_FOUND CallStream": 1,
    }
    assert only("call_seconds_count ", seen) == {"Fit": 2, "GetModel": 4, "CallStream": 1}
    assert 0 < seen["commit_seconds_sum"] < seen["call_seconds_sum Fit"] < elapsed


def test_rows_and_alarms(watched, growth, model_id):
    rows = correlated(5000, 4)
    with streampca.Client(watched.address) as pca:
        pca.fit(model_id, rows)
        for _ in range(2):
            pca.partial_fit(model_id, rows[:7], producer_id="sensor", sequence=1)
        pca.inverse_transform(model_id, pca.transform(model_id, rows[:30])[:11])
        report = pca.score(model_id, np.vstack([rows[:50], rows[:5] + 1000]))
    seen = growth()
    assert only("rows_total ", seen) == {
        "learned": 5007,
        "transformed": 30,
        "inverted": 11,
        "scored": 55,
    }
    assert seen["alarms_total"] == report.alarm.sum() >= 5


def test_commits_solves_and_the_cache(watched, growth, model_id):
    stub = watched.stub()
    for _ in range(3):
        raw.add(stub, model_id, B)
    seen = growth()
    assert (seen["committed_writes_total"], seen["commit_seconds_count"]) == (3, 3)
    assert "solve_seconds_count" not in seen
    raw.get(stub, model_id)
    seen = growth()
    assert (seen["solve_seconds_count"], seen["committed_writes_total"]) == (1, 1)
    assert seen["cache_lookups_total miss"] > 0
    assert seen["cache_bytes"] > 0
    raw.get(stub, model_id)
    assert only("cache_", growth()) == {"lookups_total hit": 1}
    assert scrape(watched)["store_up"] == 1


def test_callers_cannot_add_labels(start_server, tmp_path):
    server = start_server(METRICS, tokens_flag(tmp_path))
    reader = [("authorization", f"Bearer {READ}")]
    carried = b"\x1a\x00"  # A PartialFit, as CallStream's field 3.

    def series_after(name):
        for rpc, data, metadata in [
            (name, b"", None),
            (name, b"", reader),
            ("GetModel", b"\x0a\x01" + name[:1].encode(), reader),
            ("CallStream", carried, reader),
        ]:
            method = server.channel().unary_unary(f"/streampca.v1.PcaService/{rpc}")
            assert method.future(data, metadata=metadata).exception()
        return scrape(server)

    first, second = series_after("Abc"), series_after("Xyz")
    assert first.keys() == second.keys()
    assert only("calls_total ", second) == {
        "UNAUTHENTICATED ": 2,
        "NOT_FOUND GetModel": 2,
        "PERMISSION_DENIED CallStream": 2,
        "PERMISSION_DENIED PartialFit": 2,
    }


def test_they_are_on_loopback_by_default():
    assert Settings.model_fields["metrics_listen"].default == "127.0.0.1:9464"


def test_a_taken_port_is_fatal_only_if_it_was_asked_for(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        taken = f"127.0.0.1:{rival.getsockname()[1]}"
        said = failed_start(tmp_path / "store", f"--metrics-listen={taken}")
        assert f"cannot serve metrics on {taken}" in said
        # This leaves out the flag that turns metrics off.
        program = "import sys; sys.argv.remove('--metrics-listen=off')" + WITH_DEFAULT.format(taken)
        with Server(tmp_path, command=[sys.executable, "-c", program]) as server:
            assert raw.fit(server.stub(), "b", B).revision == 1
    (warning,) = (each["event"] for each in events(server) if each["level"] == "warning")
    assert taken in warning
    assert "--metrics-listen" in warning
