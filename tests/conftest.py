import uuid

import pytest
from hypothesis import HealthCheck, settings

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
    running = Server(tmp_path_factory.mktemp("shared"))
    yield running
    assert running.stop() == 0
    assert "Traceback" not in running.log.read_text()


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


@pytest.fixture(scope="session")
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
