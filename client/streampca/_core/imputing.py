"""Missing values: their conditional means, and the expected moments of incomplete rows."""

from dataclasses import replace

import numpy as np

from streampca._core.arrays import Array, Floats
from streampca._core.options import Options
from streampca._core.state import Batch, DenseScatter, Moments, calibration_rows, merge, summarize
from streampca._core.state.summary import faded_weights

# A batch with less than this share of the model's weight barely moves it, so one step will do.
_SMALL_BATCH = 0.1
_MAX_STEPS = 50
_SETTLED = 0.01
_BLOCK_CELLS = 1 << 20


def precision_of(moments: Moments) -> tuple[Array, Array]:
    """The inverse of the correlation matrix, and each column's standard deviation."""
    scatter, width = moments.scatter.matrix(), moments.n_features
    roots = np.sqrt(scatter.diagonal())
    units = np.where(roots > 0, roots, 1.0)
    # The ridge matters only while rows are few, or where columns are exactly related.
    crowding = width / max(moments.effective_rows, 1)
    ridge = min(crowding**4, 0.5) if crowding > 0.1 else 1e-10
    correlation = (1 - ridge) * (scatter / units / units[:, None])
    np.fill_diagonal(correlation, 1)
    deviations = roots / np.sqrt(moments.total_weight or 1)
    return np.asarray(np.linalg.inv(correlation), np.float64), deviations


def balance(precision: Array) -> tuple[Array, Array]:
    """The precision with a unit diagonal, so that any block can be inverted, and its scales."""
    units = np.sqrt(precision.diagonal())
    balanced = precision / units / units[:, None]
    np.fill_diagonal(balanced, 1 + 1e-14)
    return balanced, units


def filled(centred: Floats, precision: Array) -> Array:
    """Centred rows with each NaN replaced by its conditional mean, -inv(P[m, m]) P[m, o] x[o]."""
    return _condition(centred, precision, None)[0]


def filled_in_units(precision: Array, deviations: Array, centred: Floats) -> Floats:
    """As `filled`, for a precision on the correlation scale and rows in their own units."""
    if not (gaps := np.isnan(centred)).any():
        return centred
    standard = filled(centred / np.where(deviations > 0, deviations, np.inf), precision)
    return np.where(gaps, standard * deviations, centred)


def expected_moments(prior: Moments, batch: Batch, options: Options) -> Moments:
    """The moments to merge into `prior` for rows with gaps, by EM with `prior` held fixed."""
    rows, weights = batch.rows, faded_weights(batch, options)
    gaps = np.isnan(rows)
    n_seen = len(rows) - gaps.sum(axis=0)
    # Measured from a value that was seen, so that a constant column stays exactly constant.
    first = np.nan_to_num(rows[gaps.argmin(axis=0), np.arange(rows.shape[1])]).astype(np.float64)
    guess = first + np.nansum(rows - first, axis=0) / np.maximum(n_seen, 1)
    is_known = ~np.isnan(prior.mean) & (prior.n_samples > 0)
    prior = replace(prior, mean=np.where(is_known, prior.mean, guess))

    weight = len(rows) if weights is None else weights.sum()
    if weight <= _SMALL_BATCH * prior.total_weight and is_known.all():
        result = _expectation(prior, rows, weights)
    else:
        result = summarize(
            Batch(np.where(gaps, np.where(n_seen, guess, prior.mean), rows), weights)
        )
        volume = np.inf
        for _ in range(_MAX_STEPS):
            model = merge([prior, result], options)
            before, volume = volume, _log_volume(model)
            if abs(before - volume) < _SETTLED:
                break
            result = _expectation(model, rows, weights)

    unseen = ~is_known & (n_seen == 0)
    return replace(
        result,
        mean=np.where(unseen, np.nan, result.mean),
        calibration_rows=calibration_rows.choose(rows, weights, options),
    )


def _expectation(model: Moments, rows: Floats, weights: Array | None) -> Moments:
    """The E step. Without the conditional covariance, imputed columns would fit too well."""
    precision, deviations = precision_of(model)
    standard = (rows - model.mean) / np.where(deviations > 0, deviations, 1.0)
    each = np.ones(len(rows)) if weights is None else weights
    standard, covariance = _condition(standard, precision, each)
    complete = np.where(np.isnan(rows), model.mean + standard * deviations, rows)
    moments = summarize(Batch(complete, weights))
    scatter = moments.scatter.matrix() + (covariance + covariance.T) / 2 * np.outer(
        deviations, deviations
    )
    return replace(moments, scatter=DenseScatter(scatter))


def _condition(centred: Floats, precision: Array, weights: Array | None) -> tuple[Array, Array]:
    """Fill the rows, those with equally many gaps together.

    With weights, also sum the conditional covariances inv(P[m, m]).
    """
    width = centred.shape[1]
    gaps = np.isnan(centred)
    counts = gaps.sum(axis=1)
    balanced, units = balance(precision)
    result, covariance = np.where(gaps, 0.0, centred), np.zeros(width * width)
    for count in np.unique(counts[counts > 0]):
        group = np.flatnonzero(counts == count)
        step = max(1, _BLOCK_CELLS // count**2)
        for rows in (group[start : start + step] for start in range(0, len(group), step)):
            columns = np.nonzero(gaps[rows])[1].reshape(-1, count)
            cells = columns[:, :, None] * width + columns[:, None, :]
            blocks = balanced.ravel()[cells]
            pull = np.take_along_axis((result[rows] * units) @ balanced, columns, axis=1)[..., None]
            if weights is None:
                shift = np.linalg.solve(blocks, pull)
            else:
                inverses = np.linalg.inv(blocks)
                shift = inverses @ pull
                weighted = inverses * weights[rows, None, None]
                covariance += np.bincount(cells.ravel(), weighted.ravel(), width * width)
            result[rows[:, None], columns] = -shift[..., 0] / units[columns]
    return result, covariance.reshape(width, width) / units / units[:, None]


def _log_volume(model: Moments) -> float:
    """The log determinant, which also sees the small variances settle."""
    scatter = model.scatter.matrix()
    varying = scatter.diagonal() > 0
    scatter = scatter[np.ix_(varying, varying)]
    return float(np.linalg.slogdet(scatter + 1e-10 * np.diag(scatter.diagonal())).logabsdet)
