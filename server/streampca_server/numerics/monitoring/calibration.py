"""Statistics of the witnesses under models that have not seen them."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from streampca.moments import Array, Batch, Moments, summarize
from streampca.options import Options
from streampca_server.numerics.monitoring.basis import Basis, basis_of
from streampca_server.numerics.monitoring.tails import Tail, tail_of

MIN_ROWS = 20
_FOLDS = 10
_SMALLEST_FOLD = 10
# Rows older than this many half-lives no longer describe the process.
_HALF_LIVES = 4

# For each statistic, a tail from each kind of witness. They are in surprises, so they also suit
# a slightly later basis.
Calibration = tuple[tuple[Tail, ...], ...]


def calibrate(moments: Moments, options: Options, basis: Basis) -> Calibration:
    witnesses = moments.witnesses
    evidence = [_held_out(moments, options, basis)] if basis.n_resolved else []
    if moments.effective_rows > 2 * len(witnesses.recent):
        # Among so many rows, having seen one makes little difference to its statistics.
        evidence.append(basis.statistics(witnesses.sample))
    return tuple(
        tuple(
            tail_of(law.surprise_at(rows[:, index])) for rows in evidence if len(rows) >= MIN_ROWS
        )
        if law
        else ()
        for index, law in enumerate(basis.laws)
    )


def _held_out(moments: Moments, options: Options, basis: Basis) -> Array:
    """Score each block of the recent rows with the model that lacks that block.

    Blocks are contiguous, because a slow sensor makes a row nearly a copy of its neighbours.
    """
    oldest = -int(_HALF_LIVES * min(options.forgetting or 1e6, 1e6)) - 1
    rows, weights = moments.witnesses.recent[oldest:], moments.witnesses.recent_weights[oldest:]
    found = [np.empty((0, len(basis.laws)))]
    if len(rows) < MIN_ROWS:
        return found[0]
    gaps = np.isnan(rows)
    complete = np.where(gaps, basis.centred(rows) + basis.mean, rows) if gaps.any() else rows
    whole = replace(moments, scatter=moments.full_scatter())
    # Blocks of at most a tenth of the model's rows, so a long history needs only one.
    folds = min(_FOLDS, math.ceil(_FOLDS * len(rows) / moments.effective_rows - 1e-9))
    lags = options.lags or 0
    for start, stop in pairwise(np.linspace(0, len(rows), max(folds, 1) + 1).astype(int)):
        # Lagged rows share values with their neighbours, so those go too.
        out = slice(max(start - lags, 0), stop + lags)
        if (rest := _without(whole, summarize(Batch(complete[out], weights[out])))) is None:
            continue
        fold = basis_of(rest, options, like=basis)
        # With fewer rows, the fold's statistics run higher by a known factor.
        laws = zip(basis.laws, fold.laws, strict=True)
        factors = [full.mean / less.mean if full and less else 1.0 for full, less in laws]
        # Imputed values add nothing, so a row with gaps is scaled up to a whole one.
        seen = np.maximum(1 - gaps[start:stop].mean(axis=1, keepdims=True), 0.5)
        found.append(fold.statistics(rows[start:stop]) * factors / seen)
    return np.concatenate(found)


def _without(whole: Moments, block: Moments) -> Moments | None:
    """The merge undone, or None if too little would be left."""
    weight = whole.total_weight - block.total_weight
    squared = whole.squared_weight - block.squared_weight
    if weight <= max(2, 1e-6 * whole.total_weight) or not 0 < squared <= weight**2 / _SMALLEST_FOLD:
        return None
    gap = (block.mean - whole.mean) + (block.mean_remainder - whole.mean_remainder)
    share = block.total_weight / weight
    scatter = whole.scatter - block.full_scatter() - np.outer(gap, gap) * whole.total_weight * share
    # A sensor that moved only in this block, as at one change of setpoint, must not blind the rest.
    squares = whole.scatter.diagonal()
    lone = np.flatnonzero(scatter.diagonal() < 0.1 * squares)
    scatter[lone, lone] = squares[lone]
    return replace(
        whole,
        n_samples=max(whole.n_samples - block.n_samples, _SMALLEST_FOLD),
        total_weight=weight,
        squared_weight=squared,
        mean=whole.mean - share * gap,
        scatter=scatter,
    )
