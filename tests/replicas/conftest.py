import pytest

import streampca


@pytest.fixture(scope="module")
def clients(replicas):
    """A client of each shared replica."""
    first, second = replicas
    with streampca.Client(first.address) as one, streampca.Client(second.address) as other:
        yield one, other
