"""The methods of a fitted estimator that need only its fitted attributes."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from streampca._core.arrays import Array, Floats
from streampca._core.blocks import dense_blocks
from streampca._core.projection import Projection

FLOATS = [np.float64, np.float32]


class FittedTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):  # type: ignore[misc]
    whiten: bool
    standardize: bool
    mean_: Array
    scale_: Array
    components_: Floats
    explained_variance_: Floats
    noise_variance_: float

    def transform(self, X: Any) -> Any:
        """Scores of shape (n_samples, n_components_)."""
        X = self._checked(X)
        projection = self._projection()
        if isinstance(X, np.ndarray):
            scores = projection.transform(X)
        else:
            scores = np.concatenate([projection.transform(block) for block in dense_blocks(X)])
        with np.errstate(invalid="ignore"):
            # Any bad value reaches the scores, which are fewer to look through.
            if not np.isfinite(scores.sum()):
                assert_all_finite(X, input_name="X")
        return scores

    def inverse_transform(self, X: Any) -> Any:
        """The rows, of shape (n_samples, n_features_in_), that these scores stand for."""
        check_is_fitted(self)
        X = check_array(X, dtype=FLOATS, input_name="X", ensure_min_features=0)
        if X.shape[1] != (count := len(self.components_)):
            raise ValueError(f"X has {X.shape[1]} columns, but there are {count} components")
        return self._projection().inverse_transform(X, len(self.mean_))

    def get_covariance(self) -> Floats:
        """The covariance under probabilistic PCA, in the columns' own units."""
        return self._matrix(*self._variances(), self.scale_)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance`, over the directions that have any variance."""
        kept, noise = self._variances()
        inverses = np.divide(1, kept, out=np.zeros_like(kept), where=kept > 0)
        return self._matrix(inverses, noise and 1 / noise, 1 / self.scale_)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood under probabilistic PCA. -inf if the covariance is singular."""
        X = self._checked(X)
        assert_all_finite(X, input_name="X")
        kept, noise = self._variances()
        axes = self.components_.astype(np.float64, copy=False)
        n_left = axes.shape[1] - len(axes)
        dtype = np.result_type(X.dtype, self.components_.dtype)
        if not kept.all() or (n_left and not noise):
            return np.full(X.shape[0], -np.inf, dtype)
        distances = []
        for block in dense_blocks(X):
            rows = (block - self.mean_) / self.scale_
            scores = rows @ axes.T
            left = np.square(rows - scores @ axes).sum(axis=1) / noise if n_left else 0
            distances.append(np.square(scores) @ (1 / kept) + left)
        volume = np.log(kept).sum() + (n_left and n_left * np.log(noise))
        volume += np.log(2 * np.pi * self.scale_**2).sum()
        return np.asarray(-(np.concatenate(distances) + volume) / 2, dtype)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(
            self, X, dtype=FLOATS, accept_sparse="csr", ensure_all_finite=False, reset=False
        )

    def _projection(self) -> Projection:
        arrays = self.mean_, self.scale_, self.components_, self.explained_variance_
        return Projection(*arrays, self.whiten, self.standardize)

    def _variances(self) -> tuple[Array, float]:
        """The variance along each component, and in every other direction."""
        check_is_fitted(self)
        kept, noise = self.explained_variance_.astype(np.float64), float(self.noise_variance_)
        # When whitening, scikit-learn counts each variance twice. A stand-in has to as well.
        return noise + np.maximum(kept - noise, 0) * (kept if self.whiten else 1), noise

    def _matrix(self, along: Array, elsewhere: float, units: Array) -> Floats:
        matrix = (self.components_.T * (along - elsewhere)) @ self.components_
        matrix.flat[:: len(matrix) + 1] += elsewhere
        return np.asarray(matrix * units * units[:, None], self.components_.dtype)
