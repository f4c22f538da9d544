"""The components of a model, and the maps to and from its scores."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from streampca.errors import FailedPreconditionError
from streampca.moments import Array, Floats, Moments
from streampca.options import Components, Options
from streampca_server.numerics import spectrum
from streampca_server.numerics.signs import largest_entry_positive

# Below this, products of deviations have underflowed.
_SMALLEST_SQUARES = 1e-280


@dataclass(frozen=True, eq=False)
class Decomposition:
    n_samples: int
    total_weight: float
    rank: int
    total_variance: float
    noise_variance: float
    whiten: bool
    mean: Array
    # Each column's standard deviation, 0 if it is constant. Empty unless the model standardizes.
    deviations: Array
    components: Array
    explained_variance: Array

    @property
    def scale(self) -> Array:
        if not self.deviations.size:
            return np.ones_like(self.mean)
        return np.where(self.deviations > 0, self.deviations, 1.0)

    @property
    def explained_variance_ratio(self) -> Array:
        return self.explained_variance / (self.total_variance or 1)

    @property
    def singular_values(self) -> Array:
        values: Array = np.sqrt(self.explained_variance * (self.total_weight - 1))
        return values

    def transform(self, rows: Floats) -> Array:
        # Centring first keeps a large offset from swamping the products.
        centred = rows - self.mean
        if self.deviations.size:
            centred *= self._inverse_deviations
        scores: Array = centred @ self.components.T
        if self.whiten:
            scores *= self._inverse_spreads
        return scores

    def inverse_transform(self, scores: Floats) -> Array:
        if self.whiten:
            scores = scores * np.sqrt(self.explained_variance)
        rows: Array = scores @ self.components
        if self.deviations.size:
            rows *= self.deviations
        rows += self.mean
        return rows

    @cached_property
    def _inverse_deviations(self) -> Array:
        return _inverse_or_zero(self.deviations)

    @cached_property
    def _inverse_spreads(self) -> Array:
        return _inverse_or_zero(np.sqrt(self.explained_variance))


def decompose(moments: Moments, options: Options) -> Decomposition:
    """The model that a full SVD of the rows would give, with the signs of a Fit."""
    wanted = options.n_components
    check_enough_rows(moments, wanted if isinstance(wanted, int) else 0)
    divisor = moments.total_weight - 1
    squares = moments.sums_of_squares()
    # A spread below the resolution of a column's own values is rounding, not variation.
    resolution = moments.total_weight * (np.finfo(np.float64).eps / 64 * moments.mean) ** 2
    varying = squares > np.maximum(resolution, _SMALLEST_SQUARES)

    found = _spectrum(moments, np.flatnonzero(varying), squares[varying], options)
    variances = found.values if options.standardize else found.values / divisor
    most = min(moments.n_samples, moments.n_features)
    count = wanted if isinstance(wanted, int) else most
    if isinstance(wanted, float):
        count = max(1, len(found.vectors))

    components = np.zeros((count, moments.n_features))
    known = len(found.vectors)
    components[:known, slice(None) if varying.all() else varying] = found.vectors
    if known < count:
        # Householder QR completes the known rows to an orthonormal set.
        components[known:] = np.linalg.qr(components.T).Q.T[known:]
    components *= largest_entry_positive(components)[:, None]

    return Decomposition(
        n_samples=moments.n_samples,
        total_weight=moments.total_weight,
        rank=len(variances),
        total_variance=float(variances.sum()),
        noise_variance=float(variances[count:].sum()) / max(1, most - count),
        whiten=bool(options.whiten),
        mean=moments.mean,
        deviations=np.sqrt(squares * varying / divisor) if options.standardize else np.empty(0),
        components=components,
        explained_variance=np.concatenate([variances[:known], np.zeros(count - known)]),
    )


def check_enough_rows(moments: Moments, n_components: int = 0) -> None:
    needed = max(2, n_components)
    if moments.n_samples < needed:
        raise FailedPreconditionError(
            f"the model needs at least {needed:,} rows and has {moments.n_samples:,}",
            "TOO_FEW_ROWS",
        )
    # Weights that were normalized to sum to 1 may miss it by a rounding, either way.
    if moments.total_weight <= 1 + 1e-6:
        raise FailedPreconditionError(
            f"the weights sum to {moments.total_weight:.6g}; they count repeats of a row, so they "
            "must sum to more than 1",
            "TOO_FEW_ROWS",
        )


def _spectrum(
    moments: Moments, varying: np.typing.NDArray[np.intp], squares: Array, options: Options
) -> spectrum.Spectrum:
    if not varying.size:
        return spectrum.Spectrum(np.empty(0), np.empty((0, 0)))
    scatter, standardize = moments.scatter, bool(options.standardize)
    if len(varying) < moments.n_features:
        scatter = (scatter if moments.is_factored else scatter[varying]).take(varying, axis=1)
    how_many = partial(_how_many, options.n_components)
    if moments.is_factored:
        return spectrum.of_factor(scatter, squares, standardize, how_many)
    return spectrum.of_scatter(scatter, moments.n_samples, standardize, how_many)


def _how_many(wanted: Components | None, values: Array) -> int:
    """How many of the components that have variance are kept."""
    if isinstance(wanted, int):
        return min(wanted, len(values))
    if isinstance(wanted, float) and wanted < 1:
        cumulative = np.cumsum(np.maximum(values, 0))
        below = np.searchsorted(cumulative / cumulative[-1], wanted, side="right")
        return int(below) + 1
    return len(values)


def _inverse_or_zero(values: Array) -> Array:
    inverse: Array = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    return inverse
