"""These tests run against the address in STREAMPCA_SERVER, or else against the test server."""

import os

import grpc
import pytest

from tests.support.clients import connect


@pytest.fixture(scope="session")
def address(request):
    return os.environ.get("STREAMPCA_SERVER") or request.getfixturevalue("server").address


@pytest.fixture
def pca(client_kind, address):
    with connect(client_kind, address) as client:
        yield client


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address) as opened:
        yield opened


@pytest.fixture
def model_id(model_id, address):
    """An ID, and a prefix for more. The server may be a real one, so their models are removed."""
    yield model_id
    with connect("blocking", address) as client:
        for info in client.list_models(prefix=model_id):
            client.delete_model(info.id)
