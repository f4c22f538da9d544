"""The estimator's parameters, its learning, and what its copies inherit."""

import copy
import dataclasses
import uuid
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
from streampca._core.options import DEFAULTS, Options
from streampca.sklearn._connections import Server
from streampca.sklearn._dimension import most_likely_count, truncated
from streampca.sklearn._fitted import FLOATS, Answers
from streampca.sklearn._state import Home, Ledger

# After `partial_fit`, these wait until one of them is read.
_DERIVED = {
    *("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"),
    *("mean_", "scale_", "var_", "noise_variance_", "n_components_", "n_samples_"),
}


class PCA(Answers, BaseEstimator):  # type: ignore[misc]
    """Exact PCA, in place of scikit-learn's `PCA` and `IncrementalPCA`.

    `n_components` is a count, a share of the variance, "mle", or None for all. `standardize`
    divides each column by its standard deviation, and `half_life` forgets old rows.

    `server` is an address, or several. It defaults to STREAMPCA_SERVER, and then to a private
    server that lasts as long as this process. Nothing is stored there unless `model_id` is set, and
    then only by this object: never by a clone, a copy or a pickle of it. `fit` overwrites a model
    that others have written to only with `replace`.

    `credentials` are the SDK's. A copy or a pickle leaves their `token` out, so give workers in
    other processes a `token_file`, or use the environment.

    The other parameters are scikit-learn's. They choose among approximations, so they do nothing.
    """

    __metadata_request__partial_fit: ClassVar = {"check_input": metadata_routing.UNUSED}
    # The model ID that came with being copied, and so belongs to the original.
    _inherited_id: str | None = None
    _ledger: Ledger | None = None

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
            ledger, home = self._new_ledger(X), self._home()
            if isinstance(count := ledger.options.n_components, int) and count > min(X.shape):
                raise ValueError(
                    f"n_components={count} must be between 0 and "
                    f"min(n_samples, n_features)={min(X.shape)}"
                )
            if self.n_components == "mle" and X.shape[0] < X.shape[1]:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
            ledger.add(X)
            if home is None:
                model = self._solve(ledger)
            else:
                is_own = self._ledger is not None and self._ledger.is_only_author_of(home)
                chosen = self._solve(ledger).components if self._counts_itself else None
                model = ledger.store(home, chosen, fix_count=True, overwrite=self.replace or is_own)
                ledger.home, ledger.revision = home, model.revision
            self._move_to(ledger)
            self._adopt(ledger, model)
        return self

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Add rows, as few as one. Any batching gives the result of one `fit`."""
        ledger, home = self._ledger, self._home()
        with self._learning(X, reset=ledger is None, fewest_rows=1) as X:
            if home and self._counts_itself:
                raise ValueError(
                    f"n_components={self.n_components!r} cannot be kept up in a stored model; "
                    "use fit, or leave model_id unset"
                )
            if ledger is None:
                ledger = self._new_ledger(X)
                if (server := self._server()).addresses:
                    # Fail now, rather than at the first read after a long series of batches.
                    server.client().list_models(prefix=uuid.uuid4().hex)
            elif (self._options(), home) != (ledger.options, ledger.home):
                raise ValueError("the parameters have changed since the first rows; call fit")
            ledger.home = home  # The credentials may be new.
            ledger.add(X)
            self._move_to(ledger)
        return self

    def publish(self, model_id: str, *, replace: bool = False) -> Model:
        """Store what has been learned as a model of its own, such as the best of a search."""
        check_is_fitted(self)
        assert self._ledger is not None
        exact = self._solve(self._ledger).components
        signs = np.where(np.einsum("ij,ij->i", exact, self.components_) < 0, -1.0, 1.0)
        home = Home(self._server(), model_id)
        return self._ledger.store(
            home, exact * signs[:, None], fix_count=self._counts_itself, overwrite=replace
        )

    def __getattr__(self, name: str) -> Any:
        if name not in _DERIVED or self._ledger is None:
            return object.__getattribute__(self, name)
        try:
            self._adopt(self._ledger, self._solve(self._ledger))
        except Error as error:
            if error.reason != "TOO_FEW_ROWS":
                raise
            raise NotFittedError(str(error)) from None
        return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        # Solved now, it can answer where there is no server. If it cannot be, nothing is lost.
        with suppress(Error):
            hasattr(self, "components_")
        state = dict(super().__getstate__())
        if self._ledger is not None:
            state["_ledger"] = copy.copy(self._ledger)
        if isinstance(self.credentials, Credentials):
            state["credentials"] = dataclasses.replace(self.credentials, token=None)
        return state | self._inheritance()

    def __sklearn_clone__(self) -> Any:
        clone = super().__sklearn_clone__()
        vars(clone).update(self._inheritance())
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return self._ledger is not None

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
        shared: Any = {name: getattr(self, name) for name in ("whiten", "standardize", "half_life")}
        return read_options(shared | {"n_components": count}).over(DEFAULTS)

    def _server(self) -> Server:
        return Server.named(self.server, self.credentials)

    def _home(self) -> Home | None:
        if self.model_id is None or self.model_id == self._inherited_id:
            return None
        return Home(self._server(), self.model_id)

    def _inheritance(self) -> dict[str, str]:
        return {} if self.model_id is None else {"_inherited_id": self.model_id}

    def _new_ledger(self, X: Any) -> Ledger:
        options = self._options()
        options.check_fits(X.shape[1])
        return Ledger(options, Columns(X.shape[1], tuple(getattr(self, "feature_names_in_", ()))))

    def _solve(self, ledger: Ledger) -> Model:
        model = ledger.solve(self._server())
        if not self._counts_itself:
            return model
        if self.n_components != "mle":
            return truncated(model, 0)
        if model.n_components < model.n_features:
            raise NotFittedError("n_components='mle' needs as many rows as there are columns")
        return truncated(model, most_likely_count(model.explained_variance, model.total_weight))

    def _move_to(self, ledger: Ledger) -> None:
        for name in _DERIVED & vars(self).keys():
            delattr(self, name)
        self._ledger, self.n_samples_seen_ = ledger, ledger.n_samples
        self.revision_ = ledger.revision or None

    def _adopt(self, ledger: Ledger, model: Model) -> None:
        variances = ledger.moments().sums_of_squares() / model.total_weight
        found = fitted_attributes(model, self._dtype)
        self.__dict__.update(found, scale_=model.scale.copy(), var_=variances)
