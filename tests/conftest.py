import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.support import postgres
from tests.support.clients import connect
from tests.support.servers import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The server that tests share. Each uses model IDs of its own."""
    with Server(tmp_path_factory.mktemp("shared")) as running:
        yield running


@pytest.fixture(scope="session")
def missing():
    """Call it when the machine lacks what a test needs."""
    return pytest.fail if os.environ.get("STREAMPCA_TEST_NO_SKIPS") else pytest.skip


@pytest.fixture(scope="session")
def has_postgres(missing):
    if postgres.programs() is None:
        missing("PostgreSQL is not installed")


@pytest.fixture(scope="session")
def cluster(has_postgres):
    """The PostgreSQL that tests share. Each uses databases of its own, and none stops it."""
    with postgres.Cluster() as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def store_kind(request):
    if request.param == "postgres":
        request.getfixturevalue("has_postgres")
    return request.param


@pytest.fixture(scope="session")
def new_store(request, tmp_path_factory):
    """Gives the location of a store of either kind that has yet to be made."""

    def make(kind):
        if kind == "postgres":
            return request.getfixturevalue("cluster").new_database()
        return str(tmp_path_factory.mktemp("store") / "store")

    return make


@pytest.fixture
def store(new_store, store_kind):
    return new_store(store_kind)


@pytest.fixture(scope="session")
def replicas(new_store, store_kind, tmp_path_factory):
    """Two shared servers on one store of each kind. The second's cache holds about one entry."""
    store, directory = new_store(store_kind), tmp_path_factory.mktemp("replicas")
    with (
        Server(directory / "first", store=store) as first,
        Server(directory / "second", "--cache-size=3000", store=store) as second,
    ):
        yield first, second


@pytest.fixture(scope="session")
def address(server):
    return server.address


@pytest.fixture
def start_server(tmp_path):
    """Starts servers that a test may stop, kill and restart."""
    started = []

    def start(*flags, store=None):
        started.append(Server(tmp_path / f"server-{len(started)}", *flags, store=store))
        return started[-1]

    yield start
    for each in started:
        each.kill()


@pytest.fixture(scope="session", params=["blocking", "asyncio"])
def client_kind(request):
    return request.param


@pytest.fixture(scope="module")
def pca(client_kind, address):
    """Client, and then AsyncClient with each call awaited."""
    with connect(client_kind, address) as client:
        yield client


@pytest.fixture(scope="session")
def stub(server):
    return server.stub()


@pytest.fixture
def model_id():
    return f"test-{uuid.uuid4().hex}"
