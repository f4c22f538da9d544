"""Rows to moments, in one pass over cache-sized blocks."""

from functools import partial

import numpy as np

from streampca.limits import MAX_VALUE, check_state, check_width
from streampca.moments.batch import Batch
from streampca.moments.centring import centre
from streampca.moments.merging import merge
from streampca.moments.state import Array, Floats, Moments, two_sum
from streampca.moments.threads import share_out

_BLOCK_BYTES = 256 << 10
_MAX_BLOCK_BYTES = 64 << 20
_SHIFT_SAMPLE = 256
# Starting a thread pays from about a millisecond of work.
_WORK_PER_THREAD = 1 << 26
# Past this width BLAS's own threads do as well, and need no d × d matrices each.
_MAX_THREADED_WIDTH = 2048


def summarize(batch: Batch) -> Moments:
    """The moments of one or more rows. Refuses bad values, naming the first.

    >>> summarize(Batch(np.array([[6.0, 8], [-6, -8], [-4, 3], [4, -3]]))).scatter
    array([[104.,  72.],
           [ 72., 146.]])
    """
    n_samples, n_features = batch.rows.shape
    check_width(n_features)
    check_state(n_samples, n_features)
    if n_samples <= n_features:
        batch.check()
        return _factored(batch.rows, batch.weights)
    if batch.weights is not None:
        # A zero weight would hide a bad value from the check below.
        batch.check()
    work = n_samples * n_features * (n_features + 64)
    threads = min(work // _WORK_PER_THREAD, n_samples // (n_features + 1))
    with np.errstate(all="ignore"):
        parts = share_out(
            partial(_dense, batch), n_samples, threads if n_features <= _MAX_THREADED_WIDTH else 1
        )
        moments = merge(parts)
        # No value is further from 0 than this, so good rows need no pass of their own.
        reach = np.abs(moments.mean) + np.sqrt(moments.sums_of_squares())
    if not (reach <= MAX_VALUE).all():
        batch.check_values()
    return moments


def _factored(rows: Floats, weights: Array | None) -> Moments:
    weights = np.ones(len(rows)) if weights is None else weights
    heaviest = int(weights.argmax())
    anchor = rows[heaviest].astype(np.float64)
    factor = np.empty((len(rows) - 1, len(anchor)))
    np.subtract(rows[:heaviest], anchor, out=factor[:heaviest])
    np.subtract(rows[heaviest + 1 :], anchor, out=factor[heaviest:])
    others = np.concatenate([weights[:heaviest], weights[heaviest + 1 :]])
    offset = centre(factor, weights[heaviest], others)
    return Moments(len(rows), float(weights.sum()), *two_sum(anchor, offset), factor)


@np.errstate(all="ignore")
def _dense(batch: Batch, span: slice) -> Moments:
    rows = batch.rows[span]
    weights = None if batch.weights is None else batch.weights[span]
    n_samples, n_features = rows.shape
    total_weight = float(n_samples if weights is None else weights.sum())
    # Wide blocks outgrow the cache, so that adding their products stays cheap beside making them.
    step = max(_BLOCK_BYTES // (8 * n_features), 4 * n_features)
    step = min(step, _MAX_BLOCK_BYTES // (8 * n_features), n_samples)

    shift = _near_mean(rows, weights, step)
    buffer = np.empty_like(rows[:step], dtype=np.float64)
    roots = np.ones(step)
    sums = np.zeros(n_features)
    scatter, product = np.empty((n_features, n_features)), np.empty((n_features, n_features))
    for start in range(0, n_samples, step):
        block = rows[start : start + step]
        shifted = np.subtract(block, shift, out=buffer[: len(block)])
        if weights is not None:
            roots = np.sqrt(weights[start : start + step])
            shifted *= roots[:, None]
        sums += roots[: len(block)] @ shifted
        np.matmul(shifted.T, shifted, out=product if start else scatter)
        if start:
            scatter += product

    offset = sums / (total_weight or 1)
    scaled = offset * np.sqrt(total_weight)
    scatter -= np.multiply(scaled[:, None], scaled, out=product)
    return Moments(n_samples, total_weight, *two_sum(shift, offset), scatter)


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
        for start in range(0, len(rows), step):
            offset += shares[start : start + step] @ (rows[start : start + step] - anchor)
    return anchor + offset
