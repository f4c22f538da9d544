"""EM a batch at a time.

One step for each batch, with earlier rows left as they were imputed, is enough while gaps are few.
But a column that is 90% missing would keep its first errors nearly for ever. So now and then the
earlier rows are imputed again: exactly while the calibration rows hold them all, and afterwards
from their moments and their patterns of gaps.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from streampca._core.arrays import Array, Mask
from streampca._core.em.expectation import Gaussian, IncompleteMoments, IncompleteRows
from streampca._core.em.iteration import converged, is_semidefinite
from streampca._core.options import Options
from streampca._core.state import Batch, DenseScatter, Moments, calibration_rows, merge, summarize
from streampca._core.state.calibration_rows import recent_capacity
from streampca._core.state.merging import fading
from streampca._core.state.summary import faded_weights

# A batch with less than this share of the model's weight barely moves it, so one step will do.
_SMALL_BATCH = 0.1
# Shares of the sampling error. Small batches are many, and each result soon gives way to the next.
_TOLERANCE, _SMALL_BATCH_TOLERANCE = 1e-3, 0.05
# Rows that are gone are imputed again only if some column lacks more than this share of them.
_MANY_GAPS = 0.2
# What a model that forgets knew of a dead sensor goes on counting for this share of its weight,
# or for this many rows to a column, so that a few new values cannot overturn it.
_LEAST_SHARE, _LEAST_ROWS = 0.1, 10
_SHORTEST_OUTAGE = 8
# How many times a model with many gaps is revised while its recent rows turn over once.
_PERIODS = 8


def split(prior: Moments, batch: Batch, options: Options) -> list[Batch]:
    """The parts of a batch, to be learned one after another."""
    cuts, n_rows = [], batch.n_samples
    if n_rows == 1:
        return [batch]
    if not np.isnan(batch.rows.sum()):
        # So that it makes no difference whether a few complete rows come together or apart.
        period = _schedule(prior, options)[1]
        if n_rows <= min(prior.n_samples / 2, _PERIODS * period) and _has_had_gaps(prior):
            cuts = list(range(period - prior.n_samples % period, n_rows, period))
    elif options.forgetting and n_rows > (step := max(int(options.forgetting), _SHORTEST_OUTAGE)):
        # Where a column goes missing for a half-life, and where it returns. Its values would
        # otherwise fade away before anything had been learned from them.
        is_out = np.logical_and.reduceat(np.isnan(batch.rows), range(0, n_rows, step))
        cuts = (step * (1 + np.flatnonzero((is_out[1:] != is_out[:-1]).any(axis=1)))).tolist()
    return [batch.part(slice(*span)) for span in pairwise([0, *cuts, n_rows])]


def learn(prior: Moments, batch: Batch, options: Options) -> tuple[Moments, Moments | None]:
    """The batch's moments, and the whole model's if they are not the merge of those and `prior`."""
    rows, weights = batch.rows, faded_weights(batch, options)
    is_seen = ~np.isnan(rows if weights is None else rows[weights > 0]).all(axis=0)
    is_unknown = np.isnan(prior.mean) | (not prior.n_samples)
    is_complete = not np.isnan(rows.sum())
    weight = len(rows) if weights is None else weights.sum()
    is_small = not (is_unknown & is_seen).any() and (
        len(rows) <= _schedule(prior, options)[1]
        if is_complete
        else weight <= _SMALL_BATCH * prior.total_weight
    )
    prior = replace(prior, mean=np.nan_to_num(prior.mean)) if is_unknown.any() else prior

    revised, model = _revised(prior, is_unknown, batch, options, is_small)
    if is_complete:
        own = summarize(batch, options)
    else:
        if model is None and is_small:
            model = Gaussian(prior, np.where(is_seen, 1.0, 0.0))
        elif model is None:
            fixed = _held_fixed(_faded(prior, len(rows), options))
            model = converged(rows, weights, fixed, _TOLERANCE)[1]
        own = IncompleteRows(rows, weights).expected(model)
        own = replace(own, calibration_rows=calibration_rows.choose(rows, weights, options))

    def unseen_as_nan(moments: Moments) -> Moments:
        if not (is_unseen := is_unknown & ~is_seen).any():
            return moments
        return replace(moments, mean=np.where(is_unseen, np.nan, moments.mean))

    if revised is None:
        return unseen_as_nan(own), None
    whole = replace(
        merge([prior, own], options),
        mean=revised.mean,
        mean_remainder=revised.mean_remainder,
        scatter=revised.scatter,
    )
    return unseen_as_nan(own), unseen_as_nan(whole)


def _revised(
    prior: Moments, is_unknown: Mask, batch: Batch, options: Options, is_small: bool
) -> tuple[Moments, Gaussian] | tuple[None, None]:
    """EM over the batch and the earlier rows too, if that is due and would change them."""
    kept, n_rows = prior.calibration_rows, batch.n_samples
    growth, period = _schedule(prior, options)
    if is_small and prior.n_samples % period + n_rows < period:
        return None, None
    if not (is_unknown.any() or _has_had_gaps(prior)):
        return None, None

    recent, recent_weights = kept.current(options)
    n_again, earlier = len(recent), None
    holds_all = np.isclose(recent_weights.sum(), prior.total_weight, rtol=1e-12, atol=0)
    if holds_all and (not prior.n_samples or n_rows <= 4 * (options.forgetting or np.inf)):
        has_grown = not is_small or prior.n_samples % growth + n_rows >= growth
        if not (has_grown or np.isnan(recent).mean(axis=0).max() > _MANY_GAPS):
            return None, None
        if not np.isnan(recent.sum() + batch.rows.sum()):
            return None, None
    else:
        # The rows since the last time have had only one step each.
        n_again = min(max(period - n_rows, 0), len(recent)) if is_small else 0
        if (earlier := _earlier_rows(prior, is_unknown, n_again, batch, options)) is None:
            return None, None

    rows, weights = batch.rows, faded_weights(batch, options)
    if n_again:
        decay = fading(np.array([n_rows]), options.forgetting)
        rows = np.concatenate([recent[-n_again:], rows])
        own = np.ones(n_rows) if weights is None else weights
        weights = np.concatenate([recent_weights[-n_again:] * decay, own])
    return converged(rows, weights, earlier, _SMALL_BATCH_TOLERANCE if is_small else _TOLERANCE)


def _has_had_gaps(moments: Moments) -> bool:
    kept = moments.calibration_rows
    return bool(np.isnan(kept.recent.sum() + kept.sample.sum()))


def _schedule(prior: Moments, options: Options) -> tuple[int, int]:
    """Every how many rows small batches revise a model: with few gaps, and with many.

    Powers of two, so that the counts are the same whatever the batches.
    """
    growth = _power_of_two(min(prior.n_samples, options.forgetting or np.inf) / 2)
    return growth, min(growth, _power_of_two(recent_capacity(prior.n_features) / _PERIODS))


def _earlier_rows(
    prior: Moments, is_unknown: Mask, n_again: int, batch: Batch, options: Options
) -> IncompleteMoments | None:
    """The model without its last `n_again` rows, or None if it is better left as it is."""
    kept = prior.calibration_rows
    first = len(kept.recent) - n_again
    again, weights = kept.recent[first:], kept.recent_weights[first:]
    n_new = (~np.isnan(again)).sum(axis=0) + (~np.isnan(batch.rows)).sum(axis=0)
    gaps, shares = _patterns(prior, first, options)
    # A sample can miss all the values of a column. They are given up only for enough new ones.
    gaps[:, gaps[:-1].all(axis=0) & (n_new <= 2 * prior.n_features)] = False
    gaps |= is_unknown
    if (shares @ gaps)[n_new > 0].max(initial=0) <= _MANY_GAPS:
        return None

    if n_again:
        if 2 * weights.sum() > prior.total_weight:
            return None
        last = IncompleteRows(again, weights).expected(Gaussian(prior, np.minimum(n_new, 1.0)))
        squares, prior = prior.scatter.diagonal(), _without(prior, last)
        is_known = shares @ ~gaps > 0
        scatter = prior.scatter.matrix() * np.outer(is_known, is_known)
        if not is_semidefinite(scatter, squares) or scatter.diagonal().min() < 0:
            return None
        prior = replace(prior, scatter=DenseScatter(scatter))
    prior = _faded(prior, batch.n_samples, options)
    return IncompleteMoments(prior, gaps, shares) if prior.total_weight else None


def _patterns(prior: Moments, n_recent: int, options: Options) -> tuple[Mask, Array]:
    """The gaps of a model's rows up to the end of its first `n_recent` recent ones, and each
    pattern's share of the weight. The last pattern has no gaps, and takes what is left.
    """
    kept, width = prior.calibration_rows, prior.n_features
    # `covered` falls short of 1 for a model that was imported without its calibration rows.
    if options.forgetting:
        rows, weights = kept.recent[:n_recent], kept.recent_weights[:n_recent]
        is_full = len(kept.recent) == recent_capacity(width)
        covered = 1 if is_full else kept.recent_weights.sum() / (prior.total_weight or 1)
        least = max(_LEAST_SHARE, _LEAST_ROWS * width / (prior.effective_rows or 1))
        covered = np.clip(covered, 0, max(1 - least, 0))
    else:
        rows = kept.sample[~np.isin(_checksums(kept.sample), _checksums(kept.recent[n_recent:]))]
        weights = np.ones(len(rows))
        # The largest key is about the share of the rows that was sampled. It is a noisy measure.
        sampled = kept.sample_keys.max(initial=0) * prior.n_samples
        covered = min(2 * len(kept.sample) / (sampled or 1), 1)
    shares = weights * (covered / (weights.sum() or 1))
    gaps = np.vstack([np.isnan(rows), np.zeros(width, np.bool_)])
    return gaps, np.append(shares, 1 - covered if shares.any() else 1)


def _held_fixed(prior: Moments) -> IncompleteMoments:
    return IncompleteMoments(prior, np.empty((0, prior.n_features), np.bool_), np.empty(0))


def _faded(moments: Moments, n_rows: int, options: Options) -> Moments:
    """After this many more rows. A trace is left, as it is all that is known of a dead sensor."""
    return moments.scaled(max(2 ** -(n_rows / (options.forgetting or np.inf)), 1e-20))


def _without(whole: Moments, part: Moments) -> Moments:
    weight = whole.total_weight - part.total_weight
    offset = (part.mean - whole.mean) + (part.mean_remainder - whole.mean_remainder)
    between = np.outer(offset, offset) * (part.total_weight * whole.total_weight / weight)
    return replace(
        whole,
        total_weight=weight,
        squared_weight=whole.squared_weight - part.squared_weight,
        mean=whole.mean - offset * (part.total_weight / weight),
        scatter=DenseScatter(whole.scatter.matrix() - part.scatter.matrix() - between),
    )


def _checksums(rows: Array) -> np.typing.NDArray[np.uint64]:
    sums: np.typing.NDArray[np.uint64] = np.ascontiguousarray(rows).view(np.uint64).sum(axis=1)
    return sums


def _power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most).bit_length() - 1, 0)
