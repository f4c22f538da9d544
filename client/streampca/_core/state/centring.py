"""Centring that leaves n - 1 rows of n, for batches and for the means of batches alike."""

import numpy as np

from streampca._core.arrays import Array


def centre(deviations: Array, anchor_weight: float, weights: Array) -> Array:
    """Turn deviations from an anchor point into a scatter factor, in place. Returns the mean's.

    The anchor is one of the points, is left out of `deviations`, and should be among the heaviest.
    A Householder reflection that takes the root weights to the anchor's axis zeroes its centred
    row, and moves every other row to √w (x - pivot), with the pivot between anchor and mean.
    """
    total = anchor_weight + weights.sum()
    if total == 0:
        deviations[:] = 0
        return np.zeros(deviations.shape[1])
    offset: Array = (weights / total) @ deviations
    deviations -= offset / (1 + np.sqrt(anchor_weight / total))
    if (weights != 1).any():
        deviations *= np.sqrt(weights)[:, None]
    return offset
