"""Rows with missing values: finding them, leaving them out, and counting them."""

from dataclasses import replace
from typing import Final, NamedTuple

import numpy as np

from streampca._core.arrays import Floats, Mask
from streampca._core.options import Missing
from streampca._core.pickles import public
from streampca._core.state import Batch


@public
class Gaps(NamedTuple):
    """What a model's `missing` policy did with some rows."""

    skipped_rows: int = 0
    imputed_rows: int = 0
    imputed_values: int = 0

    def plus(self, other: "Gaps") -> "Gaps":
        if other is NO_GAPS:
            return self
        return Gaps(*(own + more for own, more in zip(self, other, strict=True)))


NO_GAPS: Final = Gaps()


def has_gaps(rows: Floats) -> Mask:
    return np.asarray(np.isnan(rows).any(axis=1))


def count_gaps(rows: Floats, policy: Missing | None) -> Gaps:
    if policy not in ("skip", "impute"):
        return NO_GAPS
    absent = np.isnan(rows)
    n_rows = int(absent.any(axis=1).sum())
    return Gaps(n_rows) if policy == "skip" else Gaps(0, n_rows, int(absent.sum()))


def skip_gaps(batch: Batch) -> tuple[Batch, Gaps]:
    """The complete rows. Bad values are refused first, under the caller's row numbers."""
    replace(batch, may_have_gaps=True).check()
    skipped = has_gaps(batch.rows)
    return (batch.where(~skipped), Gaps(int(skipped.sum()))) if skipped.any() else (batch, NO_GAPS)
