"""The merge of any number of moments: within-group scatter plus between-group scatter.

This is the pairwise update of Chan, Golub and LeVeque, taken over all the groups at once.
"""

from collections.abc import Callable, Sequence

import numpy as np

from streampca._core.arrays import Array
from streampca._core.limits import check_state
from streampca._core.options import DEFAULTS, Options
from streampca._core.state import calibration_rows
from streampca._core.state.centring import centre
from streampca._core.state.moments import Moments, two_sum
from streampca._core.state.scatter import FactoredScatter, Scatter, Terms, weighted_sum


def merge(
    parts: Sequence[Moments],
    options: Options = DEFAULTS,
    add: Callable[[Terms], Scatter] = weighted_sum,
) -> Moments:
    """The moments of all the parts' rows together. The parts must have the same columns.

    With a half-life their order matters: each fades by the number of rows that come after it.
    """
    parts = [part for part in parts if part.n_samples] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    counts = np.array([part.n_samples for part in parts])
    n_samples, n_features = int(counts.sum()), parts[0].n_features
    check_state(n_samples, n_features)
    decays = fading(n_samples - counts.cumsum(), options.forgetting)
    weights = decays * [part.total_weight for part in parts]

    means = _known([part.mean for part in parts])
    remainders = np.array([part.mean_remainder for part in parts])
    anchor = int(weights.argmax())
    others = np.arange(len(parts)) != anchor
    between = (means[others] - means[anchor]) + (remainders[others] - remainders[anchor])
    unseen = np.isnan(means[anchor])
    between[:, unseen] = 0
    offset = centre(between, weights[anchor], weights[others])
    mean, remainder = two_sum(means[anchor], remainders[anchor] + offset)
    remainder[unseen] = 0

    within = zip((part.scatter for part in parts), decays, strict=True)
    scatter = add([(FactoredScatter(between), 1), *within])
    return Moments(
        n_samples,
        float(weights.sum()),
        float(decays**2 @ [part.squared_weight for part in parts]),
        mean,
        remainder,
        scatter,
        calibration_rows.join([part.calibration_rows for part in parts], decays),
    )


def fading(ages: np.typing.NDArray[np.integer], half_life: float | None) -> Array:
    """The weight left to a row after each of these numbers of later rows."""
    if half_life is None:
        return np.ones(len(ages))
    weights: Array = np.exp2(-ages / half_life)
    # Products of weights smaller than this would be subnormal, which is slow and adds nothing.
    weights[weights < 1e-100] = 0
    return weights


def _known(means: Sequence[Array]) -> Array:
    """The means as rows. One that has not seen a column takes the first that has."""
    stacked = np.array(means)
    unseen = np.isnan(stacked)
    if not unseen.any():
        return stacked
    return np.where(unseen, stacked[unseen.argmin(axis=0), np.arange(stacked.shape[1])], stacked)
