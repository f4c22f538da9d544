import uuid

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(scope="session")
def client_kind():
    return "blocking"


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
