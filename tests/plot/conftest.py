import uuid

import matplotlib
import pytest
from matplotlib import pyplot

import streampca

matplotlib.use("agg")


@pytest.fixture(scope="session")
def pca(address):
    with streampca.Client(address) as client:
        yield client


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def fit(pca):
    """Gives a new model of the rows, and their scores."""

    def fit(rows, **options):
        model = pca.fit(f"plot-{uuid.uuid4().hex}", rows, **options)
        return model, pca.transform(model.id, rows)

    return fit
