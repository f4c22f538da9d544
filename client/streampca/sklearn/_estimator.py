"""The estimator's parameters, its learning, and what its copies inherit."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import assert_all_finite, metadata_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from streampca._client.calls.arguments import read_options
from streampca._client.results.model import Model
from streampca._client.results.to_sklearn import fitted_attributes
from streampca._client.transport.credentials import Credentials
from streampca._core.columns import Columns
from streampca._core.errors import Error, InvalidArgumentError
from streampca._core.options import DEFAULTS, SPECS, Options
from streampca.sklearn._connections import Server
from streampca.sklearn._mle import most_likely_count, truncated
from streampca.sklearn._state import EstimatorState, ModelLocation
from streampca.sklearn._transformer import FLOATS, FittedTransformer

# After `partial_fit`, these wait until one of them is read.
_DERIVED = {
    *("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"),
    *("mean_", "scale_", "var_", "noise_variance_", "n_components_", "n_samples_"),
}


class PCA(FittedTransformer, BaseEstimator):  # type: ignore[misc]
    """Exact PCA, in place of scikit-learn's `PCA` and `IncrementalPCA`.

    `n_components` is a count, a share of the variance, "mle", or None for all. `standardize`
    divides each column by its standard deviation, and `half_life` forgets old rows.

    `server` is an address, or several, and defaults to STREAMPCA_SERVER. With neither, this process
    computes the components. With `model_id` the model is also stored, on a private server if none
    is named, and only by this object: never by a clone, a copy or a pickle of it. `fit` overwrites
    a model that others have written to only with `replace`.

    `credentials` are the SDK's. A copy or a pickle leaves their `token` out, so give workers in
    other processes a `token_file`, or use the environment.

    The other parameters are scikit-learn's. They choose among approximations, so they do nothing.
    """

    __module__ = "streampca.sklearn"
    __metadata_request__partial_fit: ClassVar = {"check_input": metadata_routing.UNUSED}
    # The model ID that came with being copied, and so belongs to the original.
    _inherited_id: str | None = None
    _state: EstimatorState | None = None

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        whiten: bool = False,
        standardize: bool = False,
        half_life: float | None = None,
        model_id: str | None = None,
        replace: bool = False,
        server: str | Sequence[str] | None = None,
        credentials: Credentials | None = None,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        batch_size: int | None = None,
    ) -> None:
        self.n_components, self.whiten, self.standardize = n_components, whiten, standardize
        self.half_life, self.model_id, self.replace = half_life, model_id, replace
        self.server, self.copy, self.svd_solver, self.tol = server, copy, svd_solver, tol
        self.iterated_power, self.n_oversamples = iterated_power, n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state, self.batch_size, self.credentials = random_state, batch_size, credentials

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn these rows in place of any before. A failure leaves the estimator as it was."""
        with self._learning(X, reset=True, fewest_rows=2) as X:
            state, location = self._new_state(X), self._location()
            if isinstance(count := state.options.n_components, int) and count > min(X.shape):
                raise ValueError(
                    f"n_components={count} must be between 0 and "
                    f"min(n_samples, n_features)={min(X.shape)}"
                )
            if self.n_components == "mle" and X.shape[0] < X.shape[1]:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
            state.add(X)
            if location is None:
                model = self._solve(state)
            else:
                is_own = self._state is not None and self._state.is_only_author_of(location)
                chosen = self._solve(state).components if self._counts_itself else None
                model = state.store(
                    location, chosen, fix_count=True, overwrite=self.replace or is_own
                )
                state.location, state.revision = location, model.revision
            self._move_to(state)
            self._adopt(state, model)
        return self

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Add rows, as few as one. Any batching gives the result of one `fit`."""
        state, location = self._state, self._location()
        with self._learning(X, reset=state is None, fewest_rows=1) as X:
            if location and self._counts_itself:
                raise ValueError(
                    f"n_components={self.n_components!r} cannot be kept up in a stored model; "
                    "use fit, or leave model_id unset"
                )
            if state is None:
                state = self._new_state(X)
                if (server := self._server()).addresses:
                    # Fail now, rather than at the first read after a long series of batches.
                    server.client().check_access()
            elif (self._options(), location) != (state.options, state.location):
                raise ValueError("the parameters have changed since the first rows; call fit")
            state.location = location  # The credentials may be new.
            state.add(X)
            self._move_to(state)
        return self

    def publish(self, model_id: str, *, replace: bool = False) -> Model:
        """Store what has been learned as a model of its own, such as the best of a search."""
        check_is_fitted(self)
        assert self._state is not None
        exact = self._solve(self._state).components
        signs = np.where(np.einsum("ij,ij->i", exact, self.components_) < 0, -1.0, 1.0)
        location = ModelLocation(self._server(), model_id)
        return self._state.store(
            location, exact * signs[:, None], fix_count=self._counts_itself, overwrite=replace
        )

    def __getattr__(self, name: str) -> Any:
        if name not in _DERIVED or self._state is None:
            return object.__getattribute__(self, name)
        try:
            self._adopt(self._state, self._solve(self._state))
        except Error as error:
            if error.reason != "TOO_FEW_ROWS":
                raise
            raise NotFittedError(str(error)) from None
        return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        # Solved now, it can answer where there is no server. If it cannot be, nothing is lost.
        with suppress(Error):
            hasattr(self, "components_")
        saved = dict(super().__getstate__())
        if self._state is not None:
            saved["_state"] = self._state.encode()
        if isinstance(self.credentials, Credentials):
            saved["credentials"] = dataclasses.replace(self.credentials, token=None)
        return saved | self._inheritance()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        # Release 0.1.0 had the other name.
        if encoded := self.__dict__.pop("_ledger", None) or vars(self).get("_state"):
            self._state = EstimatorState.decode(encoded)

    def __sklearn_clone__(self) -> Any:
        clone = super().__sklearn_clone__()
        vars(clone).update(self._inheritance())
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @contextmanager
    def _learning(self, X: Any, *, reset: bool, fewest_rows: int) -> Iterator[Any]:
        """Gives the rows, checked, and undoes the block's changes if it fails."""
        before = dict(vars(self))
        try:
            X = validate_data(
                self,
                X,
                reset=reset,
                dtype=FLOATS,
                accept_sparse="csr",
                ensure_min_samples=fewest_rows,
                # Summing the rows finds bad values at no cost.
                ensure_all_finite=False,
            )
            if reset:
                self._dtype = X.dtype
            yield X
        except BaseException as error:
            self.__dict__ = before
            if isinstance(error, InvalidArgumentError) and error.reason == "INVALID_VALUE":
                try:
                    assert_all_finite(X, input_name="X")
                except ValueError as familiar:
                    raise familiar from error
            raise

    @property
    def _counts_itself(self) -> bool:
        count = self.n_components
        return count == "mle" or (isinstance(count, Integral) and count == 0)

    def _options(self) -> Options:
        count: Any = self.n_components
        if self._counts_itself:
            count = None if count == "mle" else 1
        shared: Any = {name: value for name, value in vars(self).items() if name in SPECS}
        return read_options(shared | {"n_components": count}).over(DEFAULTS)

    def _server(self) -> Server:
        return Server.named(self.server, self.credentials)

    def _location(self) -> ModelLocation | None:
        if self.model_id is None or self.model_id == self._inherited_id:
            return None
        return ModelLocation(self._server(), self.model_id)

    def _inheritance(self) -> dict[str, str]:
        return {} if self.model_id is None else {"_inherited_id": self.model_id}

    def _new_state(self, X: Any) -> EstimatorState:
        options = self._options()
        options.check_fits(X.shape[1])
        return EstimatorState(
            options, Columns(X.shape[1], tuple(getattr(self, "feature_names_in_", ())))
        )

    def _solve(self, state: EstimatorState) -> Model:
        model = state.solve(self._server())
        if not self._counts_itself:
            return model
        if self.n_components != "mle":
            return truncated(model, 0)
        if model.n_components < model.n_features:
            raise NotFittedError("n_components='mle' needs as many rows as there are columns")
        return truncated(model, most_likely_count(model.explained_variance, model.total_weight))

    def _move_to(self, state: EstimatorState) -> None:
        for name in _DERIVED & vars(self).keys():
            delattr(self, name)
        self._state, self.n_samples_seen_ = state, state.n_samples
        self.revision_ = state.revision or None

    def _adopt(self, state: EstimatorState, model: Model) -> None:
        variances = state.moments().scatter.diagonal() / model.total_weight
        found = fitted_attributes(model, self._dtype)
        self.__dict__.update(found, scale_=model.scale.copy(), var_=variances)
