"""A few rows far beyond all the others, such as typos, and the moments without them.

Such a row hides itself twice: it passes for a heavy tail, which raises the limit, and it inflates
the covariance, which shrinks every distance in its direction.
"""

import math
from dataclasses import replace

import numpy as np

from streampca._core.alarms.basis import basis_of
from streampca._core.arrays import Array, Mask
from streampca._core.em.iteration import converged
from streampca._core.options import Options
from streampca._core.state import Batch, Moments, merge, summarize
from streampca._core.state.calibration_rows import choose, recent_capacity

# The most rows that can be outliers. More than these are a part of the distribution.
_FEW_ROWS, _FEW_SHARE = 5, 0.005
# An outlier's squared distance passes the median by this many times what any other row's does.
_FENCE = 10.0
# Beyond this many spreads, values need not be told apart, and their squares stay finite.
_FARTHEST = 1e6
_FEWEST_ROWS = 14
# Outliers matter to the covariance once they multiply the variance of some direction by this.
_INFLATION = 2.0
# A sample with fewer rows than this for each column is joined by the recent rows.
_ROWS_PER_COLUMN = 5
# A share of the sampling error, at which EM stops.
_EM_TOLERANCE = 0.05


def robust_scores(rows: Array) -> Array:
    """Each column less its median, over the median of its deviations that are not 0.

    Gaps give 0, and so does a column that is constant but for a few rows, such as a rare flag.
    """
    ranked, columns = np.sort(rows, axis=0), np.arange(rows.shape[1])
    counts = (~np.isnan(rows)).sum(axis=0)
    deviations = rows - ranked[counts // 2, columns]
    sizes = np.sort(np.abs(deviations), axis=0)
    n_moved = (sizes > 0).sum(axis=0)
    spreads = np.where(n_moved > 2 * _FEW_ROWS, sizes[counts - 1 - n_moved // 2, columns], np.inf)
    with np.errstate(over="ignore"):
        scores = deviations / spreads
    clipped: Array = np.where(np.isnan(scores), 0, scores.clip(-_FARTHEST, _FARTHEST))
    return clipped


def outliers_among(rows: Array, options: Options) -> Mask:
    """Rows are measured against all but the farthest, so that no outlier masks another."""
    n, width = rows.shape
    if n < _FEWEST_ROWS:
        return np.zeros(n, np.bool_)
    # With lags, one value is in several rows.
    few = min(max(_FEW_ROWS, int(_FEW_SHARE * n)) * (1 + (options.lags or 0)), n // 6)
    n_trusted = n - max(few, n // 20)
    scores = robust_scores(rows)
    distances = np.square(scores).max(axis=1)
    # With too few rows for a covariance, the worst value of each row has to do.
    for _ in range(2 if n_trusted > 2 * width else 0):
        distances = _distances(scores, distances.argsort()[:n_trusted])
    median, edge = np.sort(distances)[[n // 2, -few - 1]]
    found: Mask = distances > median + _FENCE * max(edge - median, median / 4)
    return found & bool(edge > 0)


def outliers_in_sample(moments: Moments, options: Options) -> Mask:
    """A few rows of the sample are no outliers if the recent rows have many more like them."""
    kept = moments.calibration_rows
    found = outliers_among(kept.sample, options)
    if found.any():
        found &= outliers_among(np.vstack([kept.sample, kept.recent]), options)[: len(found)]
    return found


def trimmed_moments(moments: Moments, options: Options) -> Moments | None:
    """The moments of ordinary calibration rows, or None unless outliers inflate the model's own.

    Subtracting the outliers would lose every digit to a large one, and miss those not kept.
    """
    kept = moments.calibration_rows
    # A model that forgets is rebuilt every few rows, so it gets a quick look first.
    if options.forgetting and not _has_dominant_value(moments):
        return None
    if is_whole := math.isclose(kept.recent_weights.sum(), moments.total_weight, rel_tol=1e-3):
        rows, weights = kept.recent, kept.recent_weights
        if not (is_outlier := outliers_among(rows, options)).any():
            return None
    elif _has_fair_sample(moments):
        rows, is_outlier = kept.sample, outliers_in_sample(moments, options)
        if len(rows) < _ROWS_PER_COLUMN * moments.n_features:
            rows = np.vstack(
                [rows[~np.isin(rows.sum(axis=1), kept.recent.sum(axis=1))], kept.recent]
            )
            is_outlier = outliers_among(rows, options)
        weights = np.ones(len(rows))
    else:
        return None
    fewest = max(_FEWEST_ROWS, len(rows) / 4, 0 if is_whole else 2 * moments.n_features)
    # EM is too slow to run for every model with many gaps.
    may_impute = bool(is_outlier.any()) or _has_inflated_column(moments, rows)
    trimmed = _ordinary(rows, weights, is_outlier, fewest, may_impute)
    return trimmed if trimmed and _is_inflated(moments, trimmed, is_whole) else None


def continued(earlier: Moments, moments: Moments, options: Options) -> Moments:
    """The trimmed moments that a copy came with, joined by the ordinary rows it has learned."""
    kept = moments.calibration_rows
    rows, weights = kept.recent, kept.recent_weights
    if len(rows) == recent_capacity(moments.n_features) and len(kept.sample):
        # The largest key is about the share of the rows that was sampled.
        each = moments.total_weight / moments.n_samples / (kept.sample_keys.max() or 1)
        rows, weights = kept.sample, np.full(len(kept.sample), each)
    # Among fewer rows, a few new typos could not be told from the rest.
    if len(rows) < 6 * _FEW_ROWS:
        return earlier
    fewest = max(_FEWEST_ROWS, len(rows) / 4)
    if not (own := _ordinary(rows, weights, outliers_among(rows, options), fewest, True)):
        return earlier
    share = min(float(weights.sum()) / moments.total_weight, 1 - 1e-9)
    whole = merge([_with_weight(earlier, 1 - share), _with_weight(own, share)])
    return _with_weight(whole, whole.effective_rows)


def _ordinary(
    rows: Array, weights: Array, is_outlier: Mask, fewest: float, may_impute: bool
) -> Moments | None:
    """The moments of the complete rows but the outliers, or by EM if too few are complete."""
    # Every tenth row goes too. Otherwise these moments and the model's would differ by one row,
    # which anyone who was given both could read off.
    used, gaps = ~is_outlier & (np.arange(len(rows)) % 10 < 9), np.isnan(rows)
    complete = used & ~gaps.any(axis=1)
    if has_enough := complete.sum() >= fewest:
        used = complete
    elif not may_impute or (~gaps[used]).sum(axis=0).min() < fewest:
        return None
    rows, weights = rows[used], weights[used] / (weights[used].max() or 1)
    if (count := weights.sum() ** 2 / (weights @ weights or 1)) < _FEWEST_ROWS:
        return None
    weights = weights * (count / weights.sum())
    if has_enough:
        return summarize(Batch(rows, weights), Options())
    imputed = converged(rows, weights, None, _EM_TOLERANCE)[0]
    return replace(imputed, calibration_rows=choose(rows, weights, Options()))


def _with_weight(moments: Moments, weight: float) -> Moments:
    return moments.scaled(weight / moments.total_weight)


def _has_inflated_column(moments: Moments, rows: Array) -> bool:
    counts = np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    variances = np.nansum(np.square(rows - np.nansum(rows, axis=0) / counts), axis=0) / counts
    return bool((moments.scatter.diagonal() / moments.total_weight > _INFLATION * variances).any())


def _distances(scores: Array, trusted: np.typing.NDArray[np.intp]) -> Array:
    """Squared Mahalanobis distances from the trusted rows, each of which is left out of its own."""
    centred = scores - scores[trusted].mean(axis=0)
    scatter = centred[trusted].T @ centred[trusted]
    # The ridge keeps a rounding from breaking an exact relation.
    scatter += np.diag(1e-6 * (scatter.diagonal() + 1))
    leverages: Array = np.einsum("ij,ij->i", centred @ np.linalg.inv(scatter), centred)
    leverages[trusted] /= np.maximum(1 - leverages[trusted], 1e-6)
    return leverages


@np.errstate(over="ignore")
def _has_dominant_value(moments: Moments) -> bool:
    """Whether some recent value accounts for a tenth of its column's variance."""
    kept = moments.calibration_rows
    squares = np.square(kept.recent - moments.mean) * kept.recent_weights[:, None]
    return bool((squares > moments.scatter.diagonal() / 10).any())


def _has_fair_sample(moments: Moments) -> bool:
    """Whether rows weigh alike and the sample is drawn from all, as its keys then show.

    It is not if some rows came as bare moments.
    """
    keys, n = moments.calibration_rows.sample_keys, moments.n_samples
    return bool(len(keys) and moments.effective_rows > 0.9 * n and keys.max() * n < 1.3 * len(keys))


@np.errstate(over="ignore", invalid="ignore")
def _is_inflated(moments: Moments, trimmed: Moments, is_whole: bool) -> bool:
    basis = basis_of(trimmed, Options(standardize=True))
    axes = basis.axes[:, : basis.n_resolved]
    ratios = axes.T @ moments.scatter.matrix() @ axes / moments.total_weight
    if not (len(ratios) and np.isfinite(ratios).all()):
        return len(ratios) > 0
    values, vectors = np.linalg.eigh(ratios)
    if is_whole:
        return bool(values[-1] > _INFLATION)
    # A sample's variances fall this far short by chance (Marchenko and Pastur).
    chance = (1 - math.sqrt(len(values) / trimmed.effective_rows)) ** -2
    # If a share p of the rows is far off, the mean's squared shift is p times the variance.
    share = ((moments.mean - trimmed.mean) @ axes @ vectors[:, -1]) ** 2 / values[-1]
    return bool(values[-1] > _INFLATION * chance and share < 2 * _FEW_SHARE)
