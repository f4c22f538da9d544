"""The steps of checks/replicas.sh, each run in a container beside the two replicas."""

import signal
import sys
import threading

import pytest
from numpy.testing import assert_allclose

import streampca
from tests.rpc.raw import wait_until
from tests.sensors.oracles import assert_learned
from tests.support.data import B, correlated
from tests.support.health import await_health
from tests.support.oracles import assert_is_model_of_b

ADDRESSES = "replica-1:50051", "replica-2:50051"
RATE, LONGEST_SECONDS = 100, 600


def share(one, other):
    one.fit("shared", B)
    assert_allclose(other.transform("shared", B[0]), [10, 0], atol=1e-12)
    first, retry = (pca.partial_fit("shared", B, request_id="r") for pca in (other, one))
    assert (retry, retry.duplicate) == (first, True)
    for pca in (one, other):
        assert_is_model_of_b(pca.get_model("shared"), copies=2)


def send(*_):
    """Stream until SIGTERM, and then compare the model with the rows sent."""
    is_over, rows = threading.Event(), correlated(RATE * LONGEST_SECONDS, 6)
    signal.signal(signal.SIGTERM, lambda *_: is_over.set())
    with streampca.Client(ADDRESSES) as pca:
        with pca.stream("streamed", retry_for=LONGEST_SECONDS) as stream:
            for row in rows:
                stream.send(row)
                if is_over.wait(1 / RATE):
                    break
        assert_learned(pca, "streamed", rows[: stream.n_sent])
    print(f"each of the {stream.n_sent} rows sent is in the model once")


def await_progress(*_):
    with streampca.Client(ADDRESSES, retry_for=30) as pca:

        def count():
            return sum(info.n_samples for info in pca.list_models(prefix="streamed"))

        # Twice, since the first step may be a batch that was already on its way.
        for _ in range(2):
            wait_until(lambda before=count(): count() > before, seconds=60)  # noqa: B008
        print(f"the model has {count()} rows")


def await_outage(*clients):
    for pca in clients:
        await_health(pca.address, "NOT_SERVING")
        for call in (pca.transform, pca.partial_fit):
            with pytest.raises(streampca.UnavailableError) as refusal:
                call("shared", B)
            assert refusal.value.reason == "STORE_UNAVAILABLE"
        print(refusal.value)


def await_recovery(*clients):
    for copies, pca in enumerate(clients, start=3):
        await_health(pca.address, "SERVING")
        pca.partial_fit("shared", B)
        assert_is_model_of_b(pca.get_model("shared"), copies)


if __name__ == "__main__":
    steps = share, send, await_progress, await_outage, await_recovery
    with streampca.Client(ADDRESSES[0]) as first, streampca.Client(ADDRESSES[1]) as second:
        {step.__name__: step for step in steps}[sys.argv[1]](first, second)
