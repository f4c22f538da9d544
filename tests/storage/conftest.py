from contextlib import closing

import pytest

from streampca_server.storage.database import open_database


@pytest.fixture
def database(store):
    with closing(open_database(store)) as opened:
        yield opened
