"""EM to convergence, sped up by SQUAREM (Varadhan and Roland, 2008)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streampca._core.arrays import Array, Floats, Mask
from streampca._core.em.expectation import Gaussian, IncompleteMoments, IncompleteRows
from streampca._core.gaps import has_gaps
from streampca._core.lapack import is_positive_definite
from streampca._core.state import Batch, DenseScatter, Moments, merge, summarize
from streampca._core.state.calibration_rows import CalibrationRows

# With too few values the likelihood has no maximum, and EM would go on for ever.
_MAX_CYCLES = 50
# The sampling error of wide data is so large that any step would look like the last.
_LOOSEST_TOLERANCE = 0.05
# An extrapolation changes no direction's variance by more than this factor.
_MOST_CHANGE = 4.0


def converged(
    rows: Floats, weights: Array | None, earlier: IncompleteMoments | None, tolerance: float
) -> tuple[Moments, Gaussian]:
    """The likeliest moments of all the rows, and the model that imputed them.

    EM stops once the way left to its limit is under `tolerance` times the sampling error.
    A column without any value comes out as a constant 0.
    """
    gaps = np.isnan(rows)
    each = np.ones(len(rows)) if weights is None else weights
    is_whole, seen = ~has_gaps(rows), each @ ~gaps
    start = _start(rows, each, seen, earlier.moments if earlier else None)
    observed = seen + (earlier.moments.total_weight * (1 - earlier.missing) if earlier else 0)
    observed = np.where(seen > 0, observed / (start.total_weight or 1), 0)

    def part(keep: Mask) -> tuple[Floats, Array | None]:
        return rows[keep], None if weights is None else weights[keep]

    fixed = [summarize(Batch(*part(is_whole)))] if is_whole.any() else []
    sources: list[IncompleteRows | IncompleteMoments] = [earlier] if earlier else []
    if not is_whole.all():
        sources.append(IncompleteRows(*part(~is_whole)))
    none = CalibrationRows.none(rows.shape[1])

    def step(moments: Moments) -> tuple[Moments, Gaussian]:
        model = Gaussian(moments, observed)
        parts = [*fixed, *(source.expected(model) for source in sources)]
        return merge([replace(part, calibration_rows=none) for part in parts]), model

    return _squarem(step, step(start)[0], observed, tolerance)


def _start(rows: Floats, weights: Array, seen: Array, earlier: Moments | None) -> Moments:
    """The earlier model, and independent columns wherever that has no variance."""
    gaps, width = np.isnan(rows), rows.shape[1]
    # Measured from a value that was seen, so that a constant column stays exactly constant.
    heaviest = np.where(gaps, -1, weights[:, None]).argmax(axis=0)
    anchor = np.nan_to_num(rows[heaviest, np.arange(width)]).astype(np.float64)
    shifted, totals = np.where(gaps, 0, rows - anchor), np.where(seen > 0, seen, 1)
    offset = weights @ shifted / totals
    variances = weights @ np.where(gaps, 0, shifted - offset) ** 2 / totals
    mean, covariance = anchor + offset, np.diag(variances)
    earlier = earlier or Moments.empty(width)
    if earlier.total_weight:
        is_new = (earlier.scatter.diagonal() == 0) & (seen > 0)
        mean = np.where(is_new, mean, earlier.mean)
        covariance = earlier.scatter.matrix() / earlier.total_weight + covariance * is_new
    weight = earlier.total_weight + float(weights.sum())
    return replace(
        earlier,
        total_weight=weight,
        squared_weight=earlier.squared_weight + float(weights @ weights),
        mean=mean,
        scatter=DenseScatter(covariance * weight),
    )


def _squarem(
    step: Callable[[Moments], tuple[Moments, Gaussian]],
    now: Moments,
    observed: Array,
    tolerance: float,
) -> tuple[Moments, Gaussian]:
    """Each cycle takes two steps, goes on as they point, and takes a third to settle."""
    sampling_error = now.n_features / np.sqrt(max(now.effective_rows, 1))
    tolerance = min(tolerance * sampling_error, _LOOSEST_TOLERANCE)
    is_seen = observed > 0
    # How many times its first step EM has to go in the slowest direction met so far.
    slowest = 1 / observed[is_seen].min(initial=1)
    for _ in range(_MAX_CYCLES):
        first, _ = step(now)
        second, model = step(first)
        a, b, c = (np.vstack([m.mean, m.scatter.matrix()]) for m in (now, first, second))
        move, last, bend = b - a, c - b, (c - b) - (b - a)
        size, last_size, bend_size = (
            _size(change, model, is_seen, now.total_weight) for change in (move, last, bend)
        )
        reach = size / bend_size if bend_size else 1.0
        if last_size * max(slowest, reach) <= tolerance:
            break
        now = second
        while reach > 1.01:
            ahead = a + 2 * reach * move + reach**2 * bend
            margins = _MOST_CHANGE * ahead[1:] - c[1:], _MOST_CHANGE * c[1:] - ahead[1:]
            if all(is_semidefinite(margin, c[1:].diagonal()) for margin in margins):
                now = step(replace(second, mean=ahead[0], scatter=DenseScatter(ahead[1:])))[0]
                slowest = max(slowest, reach)
                break
            reach = (reach + 1) / 2
    return second, model


def _size(change: Array, model: Gaussian, is_seen: Mask, weight: float) -> float:
    """Fisher's metric, in which a small variance counts for as much as a large one.

    Columns that the rows lack are left out: they only follow the others.
    """
    units = model.inverse_scale * is_seen
    mean = change[0] * units
    relative = model.precision @ (change[1:] / (weight or 1) * np.outer(units, units))
    return float(np.sqrt(abs(2 * mean @ model.precision @ mean + (relative * relative.T).sum())))


def is_semidefinite(scatter: Array, squares: Array) -> bool:
    """Up to rounding, for columns with these sums of squares."""
    roots = np.sqrt(np.where(squares > 0, squares, 1))
    scaled = scatter / roots / roots[:, None] + 1e-12 * np.eye(len(roots))
    return bool(np.isfinite(scaled.sum())) and is_positive_definite(scaled)
