"""Every line of the log is one JSON event."""

import sys
from datetime import datetime

from tests.rpc import raw
from tests.rpc.raw import refused
from tests.support.data import B
from tests.support.scraping import events
from tests.support.servers import Server

FAULTY = """
import logging, warnings
from streampca_server.__main__ import main
from streampca_server.rpc.servicers.models import ModelsServicer

async def list_models(self, request):
    logging.getLogger("library").error("two\\nlines")
    warnings.warn("beware")
    raise RuntimeError("an inner detail")

ModelsServicer.list_models = list_models
main()
"""


def test_a_quiet_life(tmp_path):
    with Server(tmp_path) as server:
        raw.fit(server.stub(), "b", B)
    logged = events(server)
    assert [each["event"] for each in logged] == ["serving", "draining", "stopped"]
    assert all(datetime.fromisoformat(each["timestamp"]).tzinfo for each in logged)
    assert logged[0]["address"] == server.address


def test_debug_logs_each_call_and_workers_give_their_numbers(tmp_path):
    with Server(
        tmp_path, "--log-level=debug", *["--workers=2"] * (sys.platform == "linux")
    ) as server:
        raw.fit(server.stub(), "b", B)
        with refused("NOT_FOUND", "MODEL_NOT_FOUND"):
            raw.call(server.stub(), "CallStream", {"get_model": {"model_id": "absent"}})
    calls = {(each["rpc"], each["code"]) for each in events(server, "call")}
    assert calls == {("Fit", "OK"), ("GetModel", "NOT_FOUND"), ("CallStream", "NOT_FOUND")}
    if sys.platform == "linux":
        assert [each["worker"] for each in events(server, "serving")] == [0, 1]


def test_a_fault_goes_to_the_log_and_not_to_the_caller(tmp_path):
    server = Server(tmp_path, command=[sys.executable, "-c", FAULTY])
    try:
        with refused("INTERNAL", "INTERNAL", "see its log"):
            raw.call(server.stub(), "ListModels")
    finally:
        server.stop()
    _, library, warning, fault, *_ = events(server)
    assert (library["event"], library["level"]) == ("two\nlines", "error")
    assert "beware" in warning["event"]
    assert fault["rpc"] == "ListModels"
    assert fault["exception"].endswith("RuntimeError: an inner detail")
