"""How far one set of moments has moved from an earlier one."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import subspace_angles

from streampca._core.alarms.basis import basis_of
from streampca._core.arrays import Array
from streampca._core.options import Options
from streampca._core.solver.decomposition import decompose
from streampca._core.state import Moments
from streampca_server.monitoring.detector import check_can_score


@dataclass(frozen=True, slots=True)
class DriftStatistics:
    angles: Array
    mean_distance: float
    mean_shift: Array
    variance_ratios: Array


def drift_between(
    then: Moments, before: Options, now: Moments, options: Options
) -> DriftStatistics:
    check_can_score(then)
    old, new = decompose(then, before), decompose(now, options)
    # Components without variance point anywhere, so they are left out.
    spans = [found.components[: found.rank].T for found in (old, new)]
    angles = subspace_angles(*spans) if old.rank and new.rank else np.empty(0)

    basis = basis_of(then, before)
    gap = (now.mean - then.mean) + (now.mean_remainder - then.mean_remainder)
    resolved = basis.axes[:, : basis.n_resolved]
    covariance = resolved.T @ now.scatter.matrix() @ resolved / (now.total_weight - 1)
    return DriftStatistics(
        angles,
        float(np.linalg.norm(gap @ basis.axes)),
        gap / np.where(old.deviations > 0, old.deviations, 1.0),
        np.maximum(np.linalg.eigvalsh(covariance)[::-1], 0),
    )
