"""Rows to moments, in one pass over cache-sized blocks, or two if they are ill conditioned."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from streampca._core.arrays import Array, Floats
from streampca._core.blocks import block_rows, centred_blocks
from streampca._core.limits import MAX_VALUE, check_state, check_width
from streampca._core.options import DEFAULTS, Options
from streampca._core.state import calibration_rows
from streampca._core.state.batch import Batch
from streampca._core.state.calibration_rows import CalibrationRows
from streampca._core.state.centring import centre
from streampca._core.state.factoring import Regression
from streampca._core.state.merging import fading, merge
from streampca._core.state.moments import Moments, two_sum
from streampca._core.state.scatter import (
    DenseScatter,
    FactoredScatter,
    Scatter,
    accurate,
    most_factor_rows,
    rounded_sum,
)
from streampca._core.state.threads import in_parallel

T = TypeVar("T")

_MAX_BLOCK_BYTES = 64 << 20
_SHIFT_SAMPLE = 256
# Starting a thread pays from about half a millisecond of work.
_WORK_PER_THREAD = 1 << 25
# Past this width BLAS's own threads do as well, and need no d × d matrices each.
_MAX_THREADED_WIDTH = 2048


def summarize(batch: Batch, options: Options = DEFAULTS) -> Moments:
    """The moments of one or more complete rows. Refuses bad values, naming the first.

    >>> summarize(Batch(np.array([[6.0, 8], [-6, -8], [-4, 3], [4, -3]]))).scatter.matrix()
    array([[104.,  72.],
           [ 72., 146.]])
    """
    n_samples, n_features = batch.rows.shape
    check_width(n_features)
    check_state(n_samples, n_features)
    batch.check_weights()
    weights = faded_weights(batch, options)
    with np.errstate(all="ignore"):
        is_short = n_samples <= most_factor_rows(n_features)
        moments = (_factored if is_short else _dense)(batch.rows, weights)
        # No value is further from 0 than this, so good rows need no pass of their own. Only a
        # weight below 1 could hide one.
        reach = np.abs(moments.mean) + 2 * np.sqrt(moments.scatter.diagonal())
    if weights is not None or not (reach <= MAX_VALUE).all():
        batch.check_values()
    scatter = moments.scatter
    if isinstance(scatter, DenseScatter):
        scatter = accurate(scatter, partial(_second_pass, batch.rows, weights, moments))
    kept = calibration_rows.choose(batch.rows, weights, options)
    return replace(moments, scatter=scatter, calibration_rows=kept)


def faded_weights(batch: Batch, options: Options) -> Array | None:
    if options.forgetting is None:
        return batch.weights
    weights = fading(np.arange(len(batch.rows))[::-1], options.forgetting)
    return weights if batch.weights is None else weights * batch.weights


def _factored(rows: Floats, weights: Array | None) -> Moments:
    each = np.ones(len(rows)) if weights is None else weights
    # Of three heavy rows the one of middle size, as a wild anchor would round all the others.
    heavy = np.flatnonzero(each >= each.max() / 2)[:3]
    index = int(heavy[np.abs(rows[heavy]).max(axis=1).argsort()[len(heavy) // 2]])
    anchor = rows[index].astype(np.float64)
    factor = np.empty((len(rows) - 1, len(anchor)))
    np.subtract(rows[:index], anchor, out=factor[:index])
    np.subtract(rows[index + 1 :], anchor, out=factor[index:])
    offset = centre(factor, each[index], np.concatenate([each[:index], each[index + 1 :]]))
    return _moments(len(rows), weights, anchor, offset, FactoredScatter(factor))


def _dense(rows: Floats, weights: Array | None) -> Moments:
    return merge(_by_spans(_dense_span, rows, weights), add=rounded_sum)


def _by_spans(
    work: Callable[[Floats, Array | None], T], rows: Floats, weights: Array | None
) -> list[T]:
    n_samples, n_features = rows.shape
    threads = min(
        n_samples * n_features * (n_features + 64) // _WORK_PER_THREAD,
        n_samples // (n_features + 1),
    )
    return in_parallel(
        lambda span: work(rows[span], None if weights is None else weights[span]),
        n_samples,
        threads,
        by_rows=n_features <= _MAX_THREADED_WIDTH,
    )


def _step(n_samples: int, n_features: int) -> int:
    # Wide blocks outgrow the cache, so that adding their products stays cheap beside making them.
    step = max(block_rows(n_features), 8 * n_features)
    return min(step, _MAX_BLOCK_BYTES // (8 * n_features), n_samples)


@np.errstate(all="ignore")
def _dense_span(rows: Floats, weights: Array | None) -> Moments:
    n_samples, n_features = rows.shape
    step = _step(n_samples, n_features)
    shift = _near_mean(rows, weights, step)
    roots, sums = np.ones(step), np.zeros(n_features)
    scatter, product = np.empty((n_features, n_features)), np.empty((n_features, n_features))
    for block, shifted in centred_blocks(rows, shift, step):
        if weights is not None:
            roots = np.sqrt(weights[block])
            shifted *= roots[:, None]
        sums += roots[: len(shifted)] @ shifted
        np.matmul(shifted.T, shifted, out=product if block.start else scatter)
        if block.start:
            scatter += product

    total_weight = float(n_samples if weights is None else weights.sum())
    offset = sums / (total_weight or 1)
    scaled = offset * np.sqrt(total_weight)
    scatter -= np.multiply(scaled[:, None], scaled, out=product)
    return _moments(n_samples, weights, shift, offset, DenseScatter(scatter))


def _second_pass(
    rows: Floats, weights: Array | None, first: Moments, regression: Regression
) -> tuple[Array, Array]:
    def of_span(rows: Floats, weights: Array | None) -> tuple[Array, Array]:
        count = regression.coefficients.shape[1]
        cross, squares = np.zeros((regression.n_independent, count)), np.zeros((count, count))
        for block, centred in centred_blocks(rows, first.mean, _step(*rows.shape)):
            if needs_remainder:
                centred -= first.mean_remainder
            if weights is not None:
                centred *= np.sqrt(weights[block])[:, None]
            more_cross, more_squares = regression.products(np.asarray(centred, np.float64))
            cross += more_cross
            squares += more_squares
        return cross, squares

    # Only a mean that is large beside the spread is rounded by more than the deviations are.
    needs_remainder = (first.total_weight * first.mean**2 > first.scatter.diagonal()).any()
    crosses, squares = zip(*_by_spans(of_span, rows, weights), strict=True)
    return np.sum(crosses, axis=0), np.sum(squares, axis=0)


def _near_mean(rows: Floats, weights: Array | None, step: int) -> Array:
    """A point so near the mean that correcting for the difference cancels no digits.

    It is measured from one of the rows, so that a constant column shifts to exactly zero.
    """
    anchor: Array = rows[0 if weights is None else int(weights.argmax())].astype(np.float64)
    offset = np.zeros(len(anchor))
    if weights is None:
        offset += (rows[:: max(1, len(rows) // _SHIFT_SAMPLE)] - anchor).mean(axis=0)
    else:
        # A sample could miss the few rows that carry the weight.
        shares = weights / (weights.sum() or 1)
        for span, centred in centred_blocks(rows, anchor, step):
            offset += shares[span] @ centred
    return anchor + offset


def _moments(
    n_samples: int, weights: Array | None, near: Array, offset: Array, scatter: Scatter
) -> Moments:
    total, squared = (
        (n_samples, n_samples) if weights is None else (weights.sum(), weights @ weights)
    )
    mean, remainder = two_sum(near, offset)
    none = CalibrationRows.none(len(mean))
    return Moments(n_samples, float(total), float(squared), mean, remainder, scatter, none)
