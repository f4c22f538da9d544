"""The E step: the moments that rows with gaps are expected to have, under a model."""

from dataclasses import replace

import numpy as np

from streampca._core.arrays import Array, Floats, Mask
from streampca._core.imputing import GapGroup, balance, gap_groups, precision_of
from streampca._core.state import Batch, DenseScatter, Moments, summarize


class Gaussian:
    """A model, in units that give its precision a unit diagonal."""

    def __init__(self, moments: Moments, observed: Array) -> None:
        precision, deviations, excess = precision_of(moments, observed)
        self.mean = moments.mean
        self.precision, units = balance(precision)
        self.excess = excess * units**2
        # 0 for a constant column, which so stays exactly constant.
        self.scale = deviations / units
        self.inverse_scale = 1 / np.where(deviations > 0, self.scale, np.inf)

    def covariances(self, group: GapGroup) -> Array:
        """The conditional covariance of each pattern's missing columns, with `excess` in it."""
        blocks = self.precision.ravel()[group.cells(len(self.mean))]
        return np.asarray(np.linalg.inv(blocks), np.float64)

    def unscaled(self, matrix: Array) -> Array:
        return (matrix + matrix.T) / 2 * np.outer(self.scale, self.scale)


class IncompleteRows:
    def __init__(self, rows: Floats, weights: Array | None) -> None:
        self._rows, self._weights = np.asarray(rows, np.float64, order="C"), weights
        is_gap = np.isnan(rows)
        self._groups = list(gap_groups(is_gap))
        self._missing = is_gap.sum(axis=0) if weights is None else weights @ is_gap
        # Where each group's gaps lie in the flattened rows.
        width = rows.shape[1]
        self._gaps = [g.rows[:, None] * width + g.columns[g.pattern] for g in self._groups]

    def expected(self, model: Gaussian) -> Moments:
        """Without the conditional covariance, imputed columns would fit too well."""
        width, complete = len(model.mean), self._rows.copy()
        scaled = (complete - model.mean) * model.inverse_scale
        for gaps in self._gaps:
            scaled.ravel()[gaps] = 0
        pull, spread = (scaled @ model.precision).ravel(), np.diag(-model.excess * self._missing)
        for group, gaps in zip(self._groups, self._gaps, strict=True):
            covariances, columns = model.covariances(group), group.columns[group.pattern]
            shift = np.einsum("ijk,ik->ij", covariances[group.pattern], pull[gaps])
            complete.ravel()[gaps] = model.mean[columns] - shift * model.scale[columns]
            spread += _sum_of_blocks(covariances, group, _by_pattern(self._weights, group), width)
        moments = summarize(Batch(complete, self._weights))
        scatter = moments.scatter.matrix() + model.unscaled(spread)
        return replace(moments, scatter=DenseScatter(scatter))


class IncompleteMoments:
    """Rows that are gone, known by their moments and by the share of each pattern of gaps.

    The observed columns of each pattern are taken to have had these moments, and its missing ones
    are imputed again. So values that were only imputed do not outweigh those seen later.
    """

    def __init__(self, moments: Moments, gaps: Mask, shares: Array) -> None:
        self.moments, self.missing = moments, shares @ gaps
        self._groups, self._shares = list(gap_groups(gaps)), shares
        self._is_unseen = shares @ ~gaps == 0

    def expected(self, model: Gaussian) -> Moments:
        moments, width = self.moments, len(model.mean)
        if not self._groups:
            return moments
        scatter, weight, units = moments.scatter.matrix(), moments.total_weight, model.inverse_scale
        mean = np.where(self._is_unseen, model.mean, moments.mean)
        offset = (mean - model.mean) * units
        products = scatter / weight * np.outer(units, units) + np.outer(offset, offset)
        # Imputing takes K x from a row x, with K = inv(P[m, m]) P[m] in its missing columns.
        mean_k, blocks = np.zeros((width, width)), np.diag(-model.excess * self.missing)
        for group in self._groups:
            covariances, shares = model.covariances(group), _by_pattern(self._shares, group)
            k = covariances @ model.precision[group.columns]
            np.add.at(mean_k, group.columns, k * shares[:, None, None])
            own = covariances + k @ products @ k.transpose(0, 2, 1)
            blocks += _sum_of_blocks(own, group, shares, width)
        shift = mean_k @ offset
        change = blocks - 2 * mean_k @ products + np.outer(2 * offset - shift, shift)
        return replace(
            moments,
            mean=mean - shift * model.scale,
            scatter=DenseScatter(scatter + weight * model.unscaled(change)),
        )


def _by_pattern(weights: Array | None, group: GapGroup) -> Array:
    totals = np.bincount(group.pattern, None if weights is None else weights[group.rows])
    return totals.astype(np.float64)


def _sum_of_blocks(blocks: Array, group: GapGroup, weights: Array, width: int) -> Array:
    values = (blocks * weights[:, None, None]).ravel()
    total = np.bincount(group.cells(width).ravel(), values, width * width)
    return np.asarray(total, np.float64).reshape(width, width)
