"""The restart check in checks/service.sh: `plant` a model, and later `find` it."""

import os
import sys

import numpy as np
from numpy.testing import assert_allclose, assert_equal

import streampca
from tests.support.data import B

MODEL_ID = "survivor"


def add_second_half(pca):
    return pca.partial_fit(MODEL_ID, B, request_id="second-half")


def plant(pca):
    pca.fit(MODEL_ID, B)
    pca.tag(MODEL_ID, "first-half")
    add_second_half(pca)


def find(pca):
    model = pca.get_model(MODEL_ID)
    assert_equal(model.n_samples, 8)
    assert_allclose(model.explained_variance, [400 / 7, 100 / 7])
    assert_allclose(pca.transform(MODEL_ID, B[0]), [10, 0], atol=1e-12)
    first_half = pca.get_model(MODEL_ID, tag="first-half")
    assert_allclose(first_half.explained_variance, np.array([200, 50]) / 3)
    assert_equal(add_second_half(pca).n_samples, 8, "a repeated request was counted again")
    print(f"found {model.id!r} at revision {model.revision}, with its {model.n_samples} rows")


if __name__ == "__main__":
    with streampca.Client(os.environ["STREAMPCA_SERVER"], retry_for=30) as client:
        {"plant": plant, "find": find}[sys.argv[1]](client)
