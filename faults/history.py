"""What callers saw during a campaign. Times are those of one monotonic clock."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
View = Literal["model", "covariance", "scores"]


@dataclass(frozen=True)
class Write:
    """A batch that was sent until it was acknowledged, and what the acknowledgement said."""

    model_id: str
    rows: Array
    revision: int
    # None if the reply was lost, and the model was replaced before the retry.
    n_samples: int | None
    ended: float
    replaces: bool = False


@dataclass(frozen=True)
class Read:
    """`values` are a model's mean, variances and components, a covariance, or `probe`'s scores."""

    model_id: str
    view: View
    revision: int
    values: tuple[Array, ...]
    began: float
    ended: float
    probe: Array | None = None


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    # The reasons of the errors that reached callers.
    errors: list[str] = field(default_factory=list)


@dataclass
class Verdict:
    """The outcome of one check: what was done, and each promise broken, as `kind: detail`."""

    counts: Counter[str] = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)

    def by_kind(self) -> dict[str, list[str]]:
        details: dict[str, list[str]] = {}
        for violation in self.violations:
            kind, _, detail = violation.partition(": ")
            details.setdefault(kind, []).append(detail)
        return details


class CannotRunError(Exception):
    """The machine lacks what a check needs."""
