"""The merge of any number of moments: within-group scatter plus between-group scatter.

This is the pairwise update of Chan, Golub and LeVeque, taken over all the groups at once.
"""

from collections.abc import Sequence

import numpy as np

from streampca.limits import check_state
from streampca.moments.centring import centre
from streampca.moments.state import Moments, two_sum


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' rows together. The parts must have the same columns."""
    if len(parts) == 1:
        return parts[0]
    n_samples, n_features = sum(part.n_samples for part in parts), parts[0].n_features
    check_state(n_samples, n_features)

    others = list(parts)
    anchor = others.pop(max(range(len(parts)), key=lambda index: parts[index].total_weight))
    weights = np.array([part.total_weight for part in others])
    between = np.array([part.mean for part in others]) - anchor.mean
    between += np.array([part.mean_remainder for part in others]) - anchor.mean_remainder
    offset = centre(between, anchor.total_weight, weights)

    scatter = np.concatenate([between, *(part.scatter for part in parts if part.is_factored)])
    if n_samples > n_features:
        scatter = scatter.T @ scatter
        for part in parts:
            if not part.is_factored:
                scatter += part.scatter
    mean, remainder = two_sum(anchor.mean, anchor.mean_remainder + offset)
    return Moments(n_samples, anchor.total_weight + float(weights.sum()), mean, remainder, scatter)
