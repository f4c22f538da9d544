"""Which way each component points."""

import numpy as np

from streampca._core.arrays import Array

_TIE = 1e-8
_FEWEST_DORMANT = 8
# Two unit vectors this close are one axis. No other axis can then be closer than _OTHER_AXIS.
_SAME_AXIS = 0.9
_OTHER_AXIS = (1 - _SAME_AXIS**2) ** 0.5


def largest_entry_positive(components: Array) -> Array:
    """The sign for each row that makes its largest entry positive, near-ties going to the first."""
    sizes = np.abs(components)
    first = (sizes >= (1 - _TIE) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    signs: Array = np.sign(components[np.arange(len(components)), first])
    return signs


def as_before(components: Array, previous: Array, dormant: Array) -> Array:
    """The sign for each row that keeps its earlier direction, even if it has changed places."""
    shared = min(len(components), len(previous))
    agreement = np.zeros(len(components))
    agreement[:shared] = np.einsum("ij,ij->i", components[:shared], previous[:shared])
    moved = np.flatnonzero(np.abs(agreement) < _OTHER_AXIS)
    if moved.size:
        cosines = np.hstack([components[moved] @ earlier.T for earlier in (previous, dormant)])
        best = cosines[np.arange(len(moved)), np.abs(cosines).argmax(axis=1)]
        is_elsewhere = np.abs(best) > np.where(moved < shared, _SAME_AXIS, _OTHER_AXIS)
        agreement[moved] = np.where(is_elsewhere, best, agreement[moved])
    return np.where(agreement < -_TIE, -1.0, 1.0)


def left_behind(components: Array, previous: Array, dormant: Array) -> Array:
    """The earlier directions that lie mostly outside these components, the last served first."""
    if len(components) == components.shape[1]:
        return dormant[:0]
    earlier = np.concatenate([previous, dormant])
    outside: Array = earlier[np.square(earlier @ components.T).sum(axis=1) < 0.5]
    return outside[: max(len(previous), len(dormant), _FEWEST_DORMANT)]
