"""Threads, deadlines, errors and the objects that a client returns."""

import asyncio
import dataclasses
import inspect
import itertools
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streampca
from tests.support.clients import connect
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b, assert_near

ERRORS = [getattr(streampca, name) for name in streampca.__all__ if name.endswith("Error")]


def address_of(listener):
    return "{}:{}".format(*listener.getsockname())


def test_threads_share_a_client(pca, model_id):
    def work(_):
        for _ in range(10):
            pca.partial_fit(model_id, B)
            assert_near(pca.inverse_transform(model_id, pca.transform(model_id, B)), B)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert_is_model_of_b(pca.get_model(model_id), copies=80)


def test_a_thread_that_outlives_the_main_one_can_fit(pca, address, model_id):
    script = f"""
import threading, numpy
from streampca import Client

def fit():
    threading.main_thread().join()
    Client({address!r}).fit({model_id!r}, numpy.tile({B.tolist()}, (200_000, 1)))

threading.Thread(target=fit).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert not done.stderr
    assert_is_model_of_b(pca.get_model(model_id), copies=200_000)


def test_tasks_share_an_async_client_made_outside_their_loop(address, model_id):
    client = streampca.AsyncClient(address)

    async def work():
        async with client as pca:
            await asyncio.gather(*(pca.partial_fit(model_id, B) for _ in range(50)))
            return await pca.get_model(model_id)

    assert_is_model_of_b(asyncio.run(work()), copies=50)


def test_an_unreachable_server_is_named_promptly(client_kind, listener):
    address = address_of(listener)
    listener.close()
    started = time.monotonic()
    with (
        connect(client_kind, address) as pca,
        pytest.raises(streampca.UnavailableError, match=address),
    ):
        pca.fit("model", B)
    assert time.monotonic() - started < 15


def test_a_deadline_ends_a_call_to_a_silent_server(client_kind, listener):
    address = address_of(listener)
    with connect(client_kind, address, timeout=0.1) as pca:
        for rows in (B, np.ones((100_000, 2))):
            with pytest.raises(streampca.DeadlineExceededError, match=address):
                pca.transform("model", rows)
    with connect(client_kind, address) as pca, pytest.raises(TimeoutError):
        pca.partial_fit("model", B, timeout=0.1)


def test_a_call_may_have_longer_than_its_client_allows(client_kind, address, model_id):
    with connect(client_kind, address, timeout=1e-9) as pca:
        assert_is_model_of_b(pca.fit(model_id, B, timeout=float("inf")))


def test_a_closed_client_says_so(client_kind, address):
    with connect(client_kind, address) as pca:
        pca.close()
        with pytest.raises(streampca.UnavailableError, match="closed"):
            pca.list_models()


@pytest.mark.parametrize("kind", [streampca.Client, streampca.AsyncClient])
def test_a_url_is_not_an_address(kind, address):
    with pytest.raises(streampca.InvalidArgumentError, match="HOST:PORT"):
        kind(f"http://{address}")


def test_errors_from_the_server_are_typed(pca, model_id):
    with pytest.raises(streampca.NotFoundError, match=model_id) as missing:
        pca.transform(model_id, B)
    pca.fit(model_id, B)
    with pytest.raises(streampca.AlreadyExistsError, match="replace") as taken:
        pca.fit(model_id, B)
    assert (missing.value.reason, taken.value.reason) == ("MODEL_NOT_FOUND", "MODEL_EXISTS")
    assert str(pickle.loads(pickle.dumps(taken.value))) == str(taken.value)


@pytest.mark.parametrize("kind", ERRORS)
def test_every_error_can_cross_to_another_process(kind):
    error = pickle.loads(pickle.dumps(kind("the message", "THE_REASON")))
    assert isinstance(error, streampca.Error)
    assert (type(error), str(error), error.reason) == (kind, "the message", "THE_REASON")


def test_a_model_is_frozen_and_can_be_pickled(pca, model_id):
    model = pca.fit(model_id, B)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.rank = 1
    arrays = [part for part in parts_of(model) if isinstance(part, np.ndarray)]
    assert [array.flags.writeable for array in arrays] == [False] * 6
    assert_is_model_of_b(pickle.loads(pickle.dumps(model)))


def parts_of(value):
    yield value
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple):
        for each in value:
            yield from parts_of(each)


def test_no_protobuf_object_is_returned(pca, model_id, frame):
    results = [
        pca.fit(model_id, frame),
        pca.partial_fit(model_id, frame),
        pca.tag(model_id, "good"),
        pca.transform(model_id, B),
        pca.get_model_info(model_id),
        pca.get_covariance(model_id),
        pca.list_models(prefix=model_id),
        pca.delete_model(model_id),
    ]
    modules = {type(part).__module__ for part in parts_of(results)}
    assert modules == {"builtins", "datetime", "numpy", "streampca"}


def test_both_clients_have_the_same_documented_methods():
    def methods(kind):
        members = inspect.getmembers(kind, inspect.isfunction)
        return {name: method for name, method in members if not name.startswith("_")}

    blocking, awaited = methods(streampca.Client), methods(streampca.AsyncClient)
    assert blocking.keys() == awaited.keys()
    for name in blocking.keys() - {"close"}:
        assert blocking[name].__doc__
        parameters = [inspect.signature(each[name]).parameters for each in (blocking, awaited)]
        assert list(parameters[0]) == list(parameters[1])


def test_closing_a_client_ends_the_calls_under_way_with_its_own_error(
    client_kind, address, model_id
):
    def work(rows, under_way):
        for count in itertools.count():
            client.transform(model_id, rows)
            if count == 4:
                under_way.set()

    with ThreadPoolExecutor() as pool, connect(client_kind, address) as client:
        client.fit(model_id, B)
        events = [threading.Event() for _ in range(3)]
        batches = B, B, np.tile(B, (20_000, 1))
        calls = [pool.submit(work, *each) for each in zip(batches, events, strict=True)]
        assert all(event.wait(30) for event in events)
        client.close()
        assert [call.exception().reason for call in calls] == ["CLIENT_CLOSED"] * 3


FORKING_CALLER = """
import os, signal, sys, streampca
address, model_id = sys.argv[1:]
used, unused = streampca.Client(address), streampca.Client(address)
used.partial_fit(model_id, [1, 2])
if not os.fork():
    signal.alarm(20)
    try:
        used.partial_fit(model_id, [3, 4])
    except streampca.FailedPreconditionError as error:
        print(error.reason, unused.partial_fit(model_id, [3, 4]).n_samples, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_is_refused_a_client_that_its_parent_has_used(address, model_id):
    command = [sys.executable, "-c", FORKING_CALLER, address, model_id]
    assert subprocess.check_output(command, text=True, timeout=30) == "CLIENT_FORKED 2\n"


@pytest.mark.parametrize("source_ids", ["ab", None])
def test_sources_that_are_no_list(pca, model_id, source_ids):
    with pytest.raises(streampca.InvalidArgumentError, match="give a list"):
        pca.merge(model_id, source_ids)
