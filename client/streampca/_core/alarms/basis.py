"""A model's directions at unit variance, so that each statistic is a weighted sum of squares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streampca._core import imputing
from streampca._core.alarms.directions import directions_of
from streampca._core.alarms.null_distribution import MIN_ERROR_DOF, NullDistribution
from streampca._core.alarms.shrinkage import fresh_variances
from streampca._core.arrays import Array, Floats
from streampca._core.options import Options
from streampca._core.solver.spectrum import how_many
from streampca._core.state import Moments
from streampca._core.state.batch import is_surely_within

N_STATISTICS = 4
T2, SPE, RESIDUAL, DISTANCE = range(N_STATISTICS)
_LARGEST_STATISTIC = 1e300
# Widening subtracts from the distance, so it must leave more than the rounding.
_MOST_WIDENING = 1e6


@dataclass(frozen=True, eq=False)
class Basis:
    """The statistics are ((rows - mean) @ axes + offsets)² @ weights."""

    mean: Array
    axes: Array
    weights: Array
    # None for a statistic that is 0 on healthy rows.
    nulls: tuple[NullDistribution | None, ...]
    n_kept: int
    # The directions that have a variance of their own. The rest of the rank share one.
    n_resolved: int
    # For axes that are measured from another point than the mean.
    offsets: Array | None = None

    @cached_property
    def precision(self) -> Array:
        """P, with (x - mean)ᵀ P (x - mean) the distance."""
        return (self.axes * self.weights[:, DISTANCE]) @ self.axes.T

    def centred(self, rows: Floats) -> Array:
        """Deviations from the mean, with gaps filled so as to add nothing to the distance."""
        centred: Array = rows - self.mean
        is_complete = is_surely_within(centred, np.inf)
        return centred if is_complete else imputing.filled(centred, self.precision)

    @np.errstate(all="ignore")
    def statistics(self, rows: Floats) -> Array:
        scores = self.centred(rows) @ self.axes
        if self.offsets is not None:
            scores += self.offsets
        sums: Array = np.square(scores, out=scores) @ self.weights
        # An overflow leaves NaN or an infinity of either sign.
        return np.fmin(np.abs(sums, out=sums), _LARGEST_STATISTIC, out=sums)

    @np.errstate(all="ignore")
    def contributions(self, rows: Floats, lags: int) -> Array:
        """How far the distance falls if one sensor, at all its lags, is put right.

        These are reconstruction-based contributions. Unlike shares of the residual, they are
        largest for the faulty sensor when one alone is at fault.
        """
        columns = np.arange(rows.shape[1]).reshape(lags + 1, -1).T
        balanced, units = imputing.balance(self.precision)
        blocks = np.linalg.inv(balanced[columns[:, :, None], columns[:, None, :]])
        pull = ((self.centred(rows) * units) @ balanced)[:, columns].transpose(1, 0, 2)
        falls = np.abs((pull @ blocks * pull).sum(axis=2).T)
        capped: Array = np.fmin(falls, _LARGEST_STATISTIC)
        return capped

    def widened(self, moves: Array) -> "Basis":
        """With movesᵀ moves added to the covariance behind the distance, and behind nothing else.

        By Woodbury's identity that takes a few more axes, with negative weights.
        """
        if not len(moves):
            return self
        _, sizes, turns = np.linalg.svd(moves @ self.axes, full_matrices=False)
        added = np.minimum(sizes, _MOST_WIDENING**0.5) ** 2
        weights = np.zeros((len(added), N_STATISTICS))
        weights[:, DISTANCE] = -added / (1 + added)
        return replace(
            self,
            axes=np.hstack([self.axes, self.axes @ turns.T]),
            weights=np.vstack([self.weights, weights]),
        )

    def with_distance_of(self, other: "Basis") -> "Basis":
        """The distance of the other basis, beside the remaining statistics of this one."""
        is_distance = np.arange(N_STATISTICS) == DISTANCE
        offsets = (other.mean - self.mean) @ self.axes
        return replace(
            self,
            mean=other.mean,
            axes=np.hstack([self.axes, other.axes]),
            weights=np.vstack([self.weights * ~is_distance, other.weights * is_distance]),
            nulls=(*self.nulls[:DISTANCE], other.nulls[DISTANCE]),
            offsets=np.pad(offsets, (0, other.axes.shape[1])),
        )


def alarm_basis(moments: Moments, options: Options, slow: Array, trimmed: Moments | None) -> Basis:
    """The model's basis, but with room for slow sensors and without outliers in the distance."""
    widened = basis_of(trimmed or moments, options).widened(slow)
    return basis_of(moments, options).with_distance_of(widened) if trimmed else widened


def basis_of(moments: Moments, options: Options, like: Basis | None = None) -> Basis:
    """With `like`, the directions are divided up as they are in that basis."""
    n, width = moments.effective_rows, moments.n_features
    found = directions_of(moments, bool(options.standardize))
    rank, variances = found.rank, found.variances.copy()
    n_kept, n_resolved = _division(variances[:rank], n, options, like)

    # The n - 1 divisor reads weights as repeats. If they are not, it misses this much variance.
    bias = (moments.total_weight - 1) / (moments.total_weight * (1 - 1 / n))
    fresh = bias * fresh_variances(variances[:rank], n, found.n_varying, n_resolved)
    if n_resolved < len(fresh):
        variances[n_resolved : len(fresh)] = fresh[n_resolved:].mean()
    ratios = fresh / variances[: len(fresh)]
    if n_resolved == rank > 0:
        # The distance is then Hotelling's statistic, whose mean is known.
        ratios *= bias * rank * (n * n - 1) / (n * (n - rank - 2)) / ratios.sum()

    weights = np.zeros((width, N_STATISTICS))
    weights[:n_kept, T2] = weights[n_kept:, RESIDUAL] = weights[:, DISTANCE] = 1
    weights[n_kept:, SPE] = variances[n_kept:]
    nulls = (
        NullDistribution.of_even(ratios[:n_kept], n - n_kept),
        NullDistribution.of(fresh[n_kept:], n - n_kept),
        NullDistribution.of_even(ratios[n_kept:], n - n_resolved),
        NullDistribution.of_even(ratios, n - n_resolved),
    )
    # BLAS has its kernel for small products only for this order.
    axes = np.divide(found.axes, np.sqrt(variances), order="C")
    return Basis(moments.mean, axes, weights, nulls, n_kept, n_resolved)


def _division(values: Array, n: float, options: Options, like: Basis | None) -> tuple[int, int]:
    """How many directions are kept, and how many resolved. n rows pin down about n / 2."""
    if not len(values):
        return 0, 0
    can_follow = like and like.n_resolved <= n - MIN_ERROR_DOF
    n_resolved = min(len(values), like.n_resolved if like and can_follow else int(n / 2))
    n_kept = like.n_kept if like else how_many(options.n_components, values)
    return min(n_kept, n_resolved), n_resolved
