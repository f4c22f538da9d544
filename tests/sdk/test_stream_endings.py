"""However a stream's life ends, its rows are delivered or the user is told that they were not."""

import asyncio
import subprocess
import sys

import pytest

import streampca
from tests.support.clients import connect
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b
from tests.support.proxy import Proxy

PREAMBLE = """
import asyncio, os, sys
import streampca

address, model_id = sys.argv[1:]
B = [[6, 8], [-6, -8], [-4, 3], [4, -3]]

def blocking(then=lambda: None):
    stream = streampca.Client(address, retry_for=0).stream(model_id, retry_for=0)
    then()
    stream.send(B)

async def awaiting(then=lambda: None):
    stream = streampca.AsyncClient(address, retry_for=0).stream(model_id, retry_for=0)
    then()
    await stream.send(B)

def wait_for_outage():
    print(flush=True)
    input()
"""
ENDINGS = {
    "script": "blocking({})",
    "asyncio.run": "asyncio.run(awaiting({}))",
    "abandoned loop": "asyncio.new_event_loop().run_until_complete(awaiting({}))",
}
FORKING = """
def child(action):
    if not (pid := os.fork()):
        try:
            action()
        except streampca.FailedPreconditionError as error:
            print(error.reason, flush=True)
        os._exit(0)
    os.waitpid(pid, 0)

with streampca.Client(address) as pca:
    stream = pca.stream(model_id)
    unopened = streampca.AsyncClient(address).stream(model_id)
    stream.send(B)
    child(lambda: stream.send(B))
    child(stream.flush)
    child(lambda: asyncio.run(unopened.send(B)))
    child(stream.close)
"""


def start(program, address, model_id):
    command = [sys.executable, "-c", PREAMBLE + program, address, model_id]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes)


def model_at(address, model_id):
    with streampca.Client(address) as pca:
        return pca.get_model(model_id)


def test_closing_a_client_delivers_its_streams(client_kind, address, model_id):
    with connect(client_kind, address) as pca:
        kept = pca.stream(model_id)
        kept.send(B)
        pca.stream(model_id).send(B)
    assert kept.n_acknowledged == 4
    assert_is_model_of_b(model_at(address, model_id), copies=2)


def test_a_closed_clients_stream_takes_no_rows(address, model_id):
    with streampca.Client(address) as pca:
        stream = pca.stream(model_id)
    with pytest.raises(streampca.FailedPreconditionError, match="closed"):
        stream.send(B)


def test_a_private_server_gets_the_rows_before_it_stops(tmp_path):
    with streampca.local(tmp_path / "store") as pca:
        stream = pca.stream("m")
        stream.send(B)
    assert stream.acknowledgement.n_samples == 4


def test_closing_a_client_raises_for_every_stream_left_with_rows(client_kind, address, model_id):
    def outage():
        proxy = Proxy(address)
        with connect(client_kind, proxy.address, retry_for=0) as pca:
            streams = [pca.stream(f"{model_id}-{count}", retry_for=0) for count in (1, 2)]
            proxy.close()
            streams[0].send(B[:3])
            streams[1].send(B)

    with pytest.raises(streampca.UnavailableError) as caught:
        outage()
    first, second = caught.value.__notes__
    assert f"{model_id}-1', the last 3 rows" in first
    assert f"{model_id}-2', the last 4 rows" in second


def test_asyncio_run_delivers_before_it_returns(address, model_id):
    async def main():
        await streampca.AsyncClient(address).stream(model_id).send(B)

    asyncio.run(main())
    assert_is_model_of_b(model_at(address, model_id))


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_end_of_a_program_delivers(address, model_id, ending):
    program = start(ENDINGS[ending].format(""), address, model_id)
    _, errors = program.communicate(timeout=60)
    assert program.returncode == 0, errors
    assert "streampca:" not in errors
    assert_is_model_of_b(model_at(address, model_id))


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_end_of_a_program_reports_what_it_cannot_deliver(address, model_id, ending):
    with Proxy(address) as proxy:
        program = start(ENDINGS[ending].format("wait_for_outage"), proxy.address, model_id)
        program.stdout.readline()
    _, errors = program.communicate("\n", timeout=60)
    assert errors.count(f"{model_id}', the last 4 rows were not acknowledged") == 1


def test_a_forked_child_cannot_use_its_parents_stream(address, model_id):
    out, errors = start(FORKING, address, model_id).communicate(timeout=60)
    assert out.split() == ["CLIENT_FORKED"] * 3, errors
    assert_is_model_of_b(model_at(address, model_id))
