"""From moments to components."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from streampca._core import imputing
from streampca._core.arrays import Array
from streampca._core.errors import FailedPreconditionError, quote_some
from streampca._core.options import Options
from streampca._core.projection import Projection
from streampca._core.solver.axes import completed, principal_axes
from streampca._core.solver.signs import largest_entry_positive
from streampca._core.state import Moments


@dataclass(frozen=True, eq=False)
class Decomposition:
    n_samples: int
    total_weight: float
    rank: int
    total_variance: float
    noise_variance: float
    whiten: bool
    standardize: bool
    mean: Array
    # Each column's standard deviation, 0 if it is constant.
    deviations: Array
    components: Array
    explained_variance: Array
    # The inverse correlation matrix if the model has to fill gaps, and otherwise empty.
    precision: Array

    @property
    def scale(self) -> Array:
        return np.where(self.standardize & (self.deviations > 0), self.deviations, 1.0)

    @cached_property
    def projection(self) -> Projection:
        fill = partial(imputing.filled_in_units, self.precision, self.deviations)
        arrays = self.mean, self.scale, self.components, self.explained_variance
        return Projection(
            *arrays, self.whiten, self.standardize, fill if self.precision.size else None
        )


def decompose(moments: Moments, options: Options) -> Decomposition:
    """The model that a full SVD of the rows would give, with the signs of a Fit."""
    wanted = options.n_components
    check_enough_rows(moments, wanted if isinstance(wanted, int) else 0)
    found = principal_axes(moments, wanted, bool(options.standardize))
    most = min(moments.n_samples, moments.n_features)
    count = wanted if isinstance(wanted, int) else most
    if isinstance(wanted, float):
        count = max(1, len(found.vectors))

    components = found.vectors
    if not found.deviations.all():
        components = np.zeros((len(components), moments.n_features))
        components[:, found.deviations > 0] = found.vectors
    components = completed(components, count)
    components *= largest_entry_positive(components)[:, None]

    variances, fills_gaps = found.variances, options.depends_on_earlier_rows
    return Decomposition(
        n_samples=moments.n_samples,
        total_weight=moments.total_weight,
        rank=found.rank,
        total_variance=float(variances.sum()) + found.discarded_variance,
        noise_variance=found.discarded_variance / max(1, most - count),
        whiten=bool(options.whiten),
        standardize=bool(options.standardize),
        mean=moments.mean,
        deviations=found.deviations,
        components=components,
        explained_variance=np.concatenate([variances, np.zeros(count)])[:count],
        precision=imputing.precision_of(moments)[0] if fills_gaps else np.empty(0),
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
    if unseen := np.flatnonzero(np.isnan(moments.mean)).tolist():
        raise FailedPreconditionError(
            f"the model has seen no value yet in column {quote_some(unseen)}", "TOO_FEW_ROWS"
        )
