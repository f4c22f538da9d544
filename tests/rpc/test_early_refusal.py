"""A refusal that arrives while the SDK is still uploading keeps its type, every time."""

from collections import Counter

import numpy as np
import pytest

import streampca
from tests.support.data import B

# Fewer rows than columns travel as rows: here, in six chunks.
WIDE = np.random.default_rng(0).normal(size=(80, 8192))
SPOILED = WIDE.copy()
SPOILED[1, 2] = np.nan
TALL = np.zeros((400_000, 2))
TALL_SPOILED = np.vstack([[[np.nan, 0]], TALL])

UPLOADS = {
    "fit on a taken ID": ("MODEL_EXISTS", lambda pca, old: pca.fit(old, WIDE)),
    "other options": ("OPTIONS_CONFLICT", lambda pca, old: pca.partial_fit(old, WIDE, whiten=True)),
    "NaN in fit": ("INVALID_VALUE", lambda pca, old: pca.fit(f"{old}-new", SPOILED)),
    "NaN in partial_fit": (
        "INVALID_VALUE",
        lambda pca, old: pca.partial_fit(f"{old}-new", SPOILED),
    ),
    "NaN in transform": ("INVALID_VALUE", lambda pca, old: pca.transform(old, TALL_SPOILED)),
    "transform, no model": ("MODEL_NOT_FOUND", lambda pca, old: pca.transform(f"{old}-new", TALL)),
    "inverse, no model": (
        "MODEL_NOT_FOUND",
        lambda pca, old: pca.inverse_transform(f"{old}-new", TALL),
    ),
}
TYPES = {
    "MODEL_EXISTS": streampca.AlreadyExistsError,
    "OPTIONS_CONFLICT": streampca.FailedPreconditionError,
    "INVALID_VALUE": streampca.InvalidArgumentError,
    "MODEL_NOT_FOUND": streampca.NotFoundError,
}


@pytest.mark.parametrize("case", UPLOADS)
def test_an_early_refusal_keeps_its_type(pca, model_id, case):
    reason, upload = UPLOADS[case]
    pca.fit(model_id, B)
    outcomes = Counter()
    for _ in range(60):
        with pytest.raises(streampca.Error) as caught:
            upload(pca, model_id)
        outcomes[caught.type, caught.value.reason] += 1
    assert outcomes == {(TYPES[reason], reason): 60}
    assert [model.revision for model in pca.list_models(prefix=model_id)] == [1]
