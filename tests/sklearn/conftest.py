import numpy as np
import pytest

import streampca


@pytest.fixture(autouse=True)
def _use_the_test_server(address, monkeypatch):
    monkeypatch.setenv("STREAMPCA_SERVER", address)


@pytest.fixture(scope="session")
def client(address):
    with streampca.Client(address) as client:
        yield client


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return rng.standard_normal((120, 6)) @ rng.standard_normal((6, 6)) + 10
