"""Every direction that a row can move in, each with a variance above 0."""

from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array
from streampca._core.options import ALL
from streampca._core.solver.axes import completed, principal_axes
from streampca._core.state import Moments

# A direction without variance gets this spread, so that any real move along it alarms, and a
# rounding to float32 does not: for an exact relation, in standard deviations of its columns; for a
# constant sensor, as a share of its value.
_RELATION_SPREAD = 1e-5
_STUCK_SPREAD = 1e-6


@dataclass(frozen=True, slots=True, eq=False)
class Directions:
    """The principal axes, largest first, then exact relations, then constant sensors."""

    # One to a column, for centred rows in their own units.
    axes: Array
    variances: Array
    # How many are principal axes, and how many are not constant sensors.
    rank: int
    n_varying: int


def directions_of(moments: Moments, standardize: bool) -> Directions:
    found, width = principal_axes(moments, ALL, standardize), moments.n_features
    varying = found.deviations > 0
    deviations = found.deviations[varying]
    n_varying = len(deviations)
    scale = deviations if standardize else np.ones(n_varying)

    vectors = completed(found.vectors, n_varying)
    floors = _RELATION_SPREAD**2 * (vectors**2 @ (deviations / scale) ** 2)
    variances = np.concatenate([found.variances, np.zeros(n_varying - len(found.variances))])
    is_relation = variances <= floors
    rank = n_varying - int(is_relation.sum())
    if rank == width:
        return Directions((vectors / scale).T, variances, rank, n_varying)

    order = np.argsort(is_relation, kind="stable")
    axes = np.zeros((width, width))
    axes[varying, :n_varying] = (vectors[order] / scale).T
    axes[~varying, np.arange(n_varying, width)] = 1
    stuck = (_STUCK_SPREAD * np.maximum(np.abs(moments.mean[~varying]), _STUCK_SPREAD)) ** 2
    variances = np.concatenate([np.maximum(variances, floors)[order], stuck])
    return Directions(axes, variances, rank, n_varying)
