"""What the SDK returns about the health of a process. All of it is frozen."""

from dataclasses import dataclass, field

import numpy as np

from streampca._client.results.model import Acknowledgement
from streampca._core.arrays import Array, Mask
from streampca._core.gaps import Gaps
from streampca._core.pickles import public


@public
@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Report:
    """How unusual each of n rows is. A row that was not scored has NaN, and no alarm.

    `t2` is Hotelling's T² over the kept components, `spe` the squared prediction error, and
    `residual` that error with each discarded direction divided by its variance. `distance` is
    `t2 + residual`, unless it gives a slow sensor room to wander or leaves outliers out of the
    covariance. A row alarms when it passes `distance_limit`. Each limit is passed by the chosen
    share of healthy rows, so the other three are for diagnosis, not for more alarms.

    `sensors` and `contributions` have shape (n, top_sensors), worst first. A contribution is how
    far the distance would fall if that sensor alone were put right.

    A monitor that learns also gives the rows it `withheld`, and the `acknowledgement` of the rest.
    Until its model can score, `revision` is None and `not_scored` says why.
    """

    id: str
    revision: int | None
    t2: Array = field(repr=False)
    spe: Array = field(repr=False)
    residual: Array = field(repr=False)
    distance: Array = field(repr=False)
    alarm: Mask
    t2_limit: float
    spe_limit: float
    residual_limit: float
    distance_limit: float
    sensors: np.typing.NDArray[np.object_] = field(repr=False)
    contributions: Array = field(repr=False)
    gaps: Gaps
    withheld: Mask = field(repr=False)
    acknowledgement: Acknowledgement | None
    not_scored: str | None

    def __len__(self) -> int:
        return len(self.alarm)


@public
@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Drift:
    """How far a model's latest revision has moved from an earlier one.

    `mean_distance` is the Mahalanobis distance between the means, and `mean_shift` each column's
    move in its earlier standard deviations. `angles` are the principal angles between the spans of
    the components, in radians, and `variance_ratios` the variance now over the variance then along
    the directions where that is extreme, both largest first.
    """

    id: str
    revision: int
    base_revision: int
    mean_distance: float
    mean_shift: Array = field(repr=False)
    angles: Array
    variance_ratios: Array = field(repr=False)
    feature_names: tuple[str, ...] | None = field(repr=False)
