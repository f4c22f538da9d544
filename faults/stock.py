"""The models that generated calls are aimed at."""

from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np

import streampca

NAMES = ["a", "b", "c"]
TAG = "kept"
ROWS = np.random.default_rng(0).normal(size=(300, len(NAMES)))
# How many rows each has, and its options.
MODELS: dict[str, tuple[int, dict[str, Any]]] = {
    "plain": (300, {}),
    "scaled": (300, {"n_components": 2, "standardize": True, "whiten": True}),
    "lagged": (300, {"n_components": 2, "lags": 1, "half_life": 500}),
    "imputing": (300, {"n_components": 2, "missing": "impute"}),
    "skipping": (300, {"n_components": 0.9, "missing": "skip"}),
    "wide": (3, {}),
}


class Stock:
    def __init__(self, pca: streampca.Client) -> None:
        self._pca = pca
        self.revisions: dict[str, list[int]] = {}
        self.files: list[bytes] = []
        for model_id in MODELS:
            self.reset(model_id)
            pca.export_model(model_id, file := BytesIO())
            self.files.append(file.getvalue())

    def reset(self, model_id: str) -> None:
        """Every revision is fitted, so that no read has anything left to store."""
        with suppress(streampca.NotFoundError):
            self._pca.delete_model(model_id)
        if model_id in MODELS:
            n_rows, options = MODELS[model_id]
            self.revisions[model_id] = [
                self._pca.fit(model_id, rows, feature_names=NAMES, replace=True, **options).revision
                for rows in (ROWS[-n_rows:] + 1, ROWS[:n_rows])
            ]
            self._pca.tag(model_id, TAG)
