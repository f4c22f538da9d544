import pytest

import streampca


@pytest.fixture(scope="session")
def client(address):
    """The blocking client alone, for tests whose subject is the server's arithmetic."""
    with streampca.Client(address) as connected:
        yield connected


@pytest.fixture
def fitted(client, model_id):
    """Fits a model, and gives the function that scores rows with it."""

    def fit(rows, **options):
        client.fit(model_id, rows, replace=True, **options)
        return lambda fresh, **settings: client.score(model_id, fresh, **settings)

    return fit
