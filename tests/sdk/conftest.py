import socket

import pandas as pd
import pytest

from tests.support.data import B


@pytest.fixture
def frame():
    """B with named columns and an index of its own."""
    index = pd.date_range("2024-01-01", periods=4, name="time")
    return pd.DataFrame(B, index=index, columns=["temp", "load"])


@pytest.fixture
def listener():
    """A loopback socket of the test's own, which accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield silent
