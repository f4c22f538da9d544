"""Every direction of a model with its variance, so that each statistic is a sum of squares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streampca.moments import Array, Floats, Moments
from streampca.options import ALL, Options
from streampca_server.numerics import imputing
from streampca_server.numerics.axes import completed, principal_axes
from streampca_server.numerics.monitoring.laws import Law, levelled
from streampca_server.numerics.spectrum import how_many

T2, SPE, RESIDUAL, DISTANCE = range(4)
# A direction without variance gets this spread, so that any real move along it alarms: for an
# exact relation, in standard deviations of its columns; for a constant sensor, of its value.
_RELATION_SPREAD = 1e-5
_STUCK_SPREAD = 1e-6
_LARGEST_STATISTIC = 1e300


@dataclass(frozen=True, eq=False)
class Basis:
    """The statistics are ((rows - mean) @ axes)² @ weights."""

    mean: Array
    axes: Array
    weights: Array
    # None for a statistic that is 0 on healthy rows.
    laws: tuple[Law | None, ...]
    n_kept: int
    # The directions that have a variance of their own. n rows pin down about n / 2.
    n_resolved: int

    @cached_property
    def precision(self) -> Array:
        """P, with (x - mean)ᵀ P (x - mean) the distance."""
        return (self.axes * self.weights[:, DISTANCE]) @ self.axes.T

    def centred(self, rows: Floats) -> Array:
        """Deviations from the mean, with gaps filled so as to add nothing to the distance."""
        centred: Array = rows - self.mean
        has_gaps = np.isnan(np.vdot(centred, centred))
        return imputing.filled(centred, self.precision) if has_gaps else centred

    @np.errstate(all="ignore")
    def statistics(self, rows: Floats) -> Array:
        scores = self.centred(rows) @ self.axes
        sums: Array = np.square(scores, out=scores) @ self.weights
        # fmin also takes the NaN that an overflow leaves.
        return np.fmin(sums, _LARGEST_STATISTIC, out=sums)

    @np.errstate(all="ignore")
    def contributions(self, rows: Floats, lags: int) -> Array:
        """How far the distance falls if one sensor, at all its lags, is put right.

        These are reconstruction-based contributions. Unlike shares of the residual, they are
        largest for the faulty sensor when one alone is at fault.
        """
        columns = np.arange(rows.shape[1]).reshape(lags + 1, -1).T
        units = np.sqrt(self.precision.diagonal())
        balanced = self.precision / units / units[:, None]
        blocks = np.linalg.pinv(balanced[columns[:, :, None], columns[:, None, :]], hermitian=True)
        pull = ((self.centred(rows) * units) @ balanced)[:, columns].transpose(1, 0, 2)
        falls: Array = np.fmin((pull @ blocks * pull).sum(axis=2).T, _LARGEST_STATISTIC)
        return falls


def basis_of(moments: Moments, options: Options, like: Basis | None = None) -> Basis:
    """With `like`, the directions are divided up as they are in that basis."""
    n, width = moments.effective_rows, moments.n_features
    found = principal_axes(moments, ALL, bool(options.standardize))
    varying = found.deviations > 0
    n_varying = int(varying.sum())
    scale = found.deviations[varying] if options.standardize else np.ones(n_varying)

    vectors = completed(found.vectors, n_varying)
    floors = _RELATION_SPREAD**2 * (vectors**2 @ (found.deviations[varying] / scale) ** 2)
    is_real = np.zeros(n_varying, np.bool_)
    is_real[: len(found.variances)] = found.variances > floors[: len(found.variances)]
    values = found.variances[is_real[: len(found.variances)]]
    real_first = np.argsort(~is_real, kind="stable")
    stuck = (_STUCK_SPREAD * np.maximum(np.abs(moments.mean[~varying]), _STUCK_SPREAD)) ** 2
    variances = np.concatenate([values, floors[~is_real], stuck])

    axes = np.zeros((width, width))
    axes[varying, :n_varying] = vectors[real_first].T / scale[:, None]
    axes[~varying, np.arange(n_varying, width)] = 1

    rank = len(values)
    n_resolved = min(rank, int(n / 2), like.n_resolved if like else rank)
    if like and like.n_resolved <= n - 5:
        n_resolved = min(rank, like.n_resolved)
    n_kept = like.n_kept if like else how_many(options.n_components, values) if rank else 0
    n_kept = min(n_kept, n_resolved)

    # The n - 1 divisor reads weights as repeats. If they are not, it misses this much variance.
    bias = (moments.total_weight - 1) / (moments.total_weight * (1 - 1 / n))
    fresh = np.zeros(width)
    spanned = _fresh_variances(values, n, n_varying, n_resolved)
    fresh[: len(spanned)] = bias * spanned
    if n_resolved < len(spanned):
        variances[n_resolved : len(spanned)] = fresh[n_resolved : len(spanned)].mean()
    ratios = fresh / variances
    if n_resolved == rank > 0:
        # The distance is then Hotelling's statistic, whose mean is known.
        ratios *= bias * rank * (n * n - 1) / (n * (n - rank - 2)) / ratios.sum()

    kept = np.arange(width) < n_kept
    weights = np.column_stack([kept / variances, ~kept, ~kept / variances, 1 / variances])
    laws = (
        Law.of(levelled(ratios[:n_kept]), n - n_kept),
        Law.of(fresh[n_kept:], n - n_kept),
        Law.of(levelled(ratios[n_kept:]), n - n_resolved),
        Law.of(levelled(ratios), n - n_resolved),
    )
    return Basis(moments.mean, axes, weights, laws, n_kept, n_resolved)


def _fresh_variances(values: Array, n: float, width: int, n_resolved: int) -> Array:
    """The variance of a fresh row along each sample axis that it can move along.

    Sample variances are too far apart, the large too large and the small too small. This is the
    nonlinear shrinkage of Ledoit and Péché, with a smoothed Stieltjes transform.
    """
    rank = len(values)
    terms = values / (values - (values * (1 + 1j / np.sqrt(n - 1)))[:, None])
    np.fill_diagonal(terms, 0)
    fresh: Array = values / np.abs(1 - terms.sum(axis=1) / (n - 1)) ** 2 * (1 + 1 / n)
    if n - 1.5 <= rank < width:
        # The other directions are empty for want of rows, and not by an exact relation.
        each = (n * n - 1) / (1 / values).sum() / (width - rank)
        fresh = np.concatenate([fresh, np.full(width - rank, each)])
    if n_resolved < rank:
        # The smallest are rough. Generalized cross-validation pins their sum: it gives a fresh
        # row's mean of xᵀ inv(S + ridge) x as dof / (1 - dof / n).
        ridge = values[n_resolved]
        dof = min(float((values / (values + ridge)).sum()), n - 2)
        shares = fresh / (np.pad(values, (0, len(fresh) - rank)) + ridge)
        rest = (1 + 1 / n) * dof / (1 - dof / (n - 1)) - shares[:n_resolved].sum()
        fresh[n_resolved:] *= np.clip(rest / shares[n_resolved:].sum(), 0.25, 4.0)
    return fresh
