"""A model under scikit-learn's names, and as scikit-learn's own objects."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from streampca._core.errors import FailedPreconditionError, quote
from streampca._core.model import ModelAttributes, projection_of

_ARRAYS = "components", "explained_variance", "explained_variance_ratio", "singular_values"


def fitted_attributes(model: ModelAttributes, dtype: DTypeLike) -> dict[str, Any]:
    return {f"{name}_": np.array(getattr(model, name), dtype) for name in _ARRAYS} | {
        "mean_": model.mean.copy(),
        "noise_variance_": np.array(model.noise_variance, dtype)[()],
        "n_components_": model.n_components,
        "n_samples_": model.n_samples,
    }


def to_sklearn(model: ModelAttributes) -> Any:
    whiten, standardize = bool(model.options.whiten), bool(model.options.standardize)
    if model.options.lags:
        raise FailedPreconditionError(
            f"model {quote(model.id)} has lags={model.options.lags}, which scikit-learn's PCA "
            "has no equal of",
            "OPTIONS_CONFLICT",
        )
    pca = PCA(model.n_components, whiten=whiten, svd_solver="full")
    vars(pca).update(fitted_attributes(model, np.float64), n_features_in_=model.n_features)
    pca.components_ = projection_of(model).axes.copy()
    first = pca
    if standardize:
        first = StandardScaler()
        first.mean_, first.scale_, first.var_ = pca.mean_, model.scale.copy(), model.scale**2
        first.n_features_in_, first.n_samples_seen_ = model.n_features, model.n_samples
        pca.mean_ = np.zeros(model.n_features)
    if model.feature_names:
        first.feature_names_in_ = np.array(model.feature_names, dtype=object)
    return make_pipeline(first, pca) if standardize else pca
