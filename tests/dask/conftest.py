import dask
import pytest

import streampca
from tests.dask.clusters import two_workers


@pytest.fixture(scope="session")
def pca(address):
    with streampca.Client(address) as client:
        yield client


@pytest.fixture(autouse=True)
def in_this_thread():
    """The default for tests that do not ask for `workers`."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def shared_workers():
    with two_workers() as client:
        yield client


@pytest.fixture
def workers(shared_workers, in_this_thread):
    with shared_workers.as_current(), dask.config.set(scheduler="distributed"):
        yield shared_workers
