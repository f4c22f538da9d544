"""Rows with their weights, and the checks on their values."""

import math
from dataclasses import dataclass

import numpy as np

from streampca._core.arrays import Array, Floats, Mask
from streampca._core.blocks import block_rows, spans
from streampca._core.columns import Names, Order
from streampca._core.errors import InvalidArgumentError, quote
from streampca._core.limits import MAX_VALUE, MAX_WEIGHT

# BLAS shares a longer dot product among threads, which take longer to wake than it does.
_LONGEST_DOT = 10_000


def is_surely_within(values: Floats, bound: float) -> bool:
    """A quick test that no value is NaN or beyond ±bound. False may be a false alarm."""
    if values.size <= _LONGEST_DOT:
        return math.sqrt(np.vdot(values, values)) <= bound
    return -bound <= float(values.min()) and float(values.max()) <= bound


@dataclass(slots=True, eq=False)
class Batch:
    """Rows as a caller sent them. `names` and `first_row` let an error point at the cell."""

    rows: Floats
    weights: Array | None = None
    names: Names = ()
    first_row: int = 0
    may_have_gaps: bool = False

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    @property
    def n_samples(self) -> int:
        return len(self.rows)

    def part(self, span: slice) -> "Batch":
        weights = None if self.weights is None else self.weights[span]
        first_row = self.first_row + span.start
        return Batch(self.rows[span], weights, self.names, first_row, self.may_have_gaps)

    def where(self, keep: Mask) -> "Batch":
        return Batch(self.rows[keep], None if self.weights is None else self.weights[keep])

    def reordered(self, order: Order | None) -> "Batch":
        """For a batch that has been checked, as it no longer knows the caller's columns."""
        return self if order is None else Batch(self.rows.take(order, axis=1), self.weights)

    def check(self) -> None:
        self.check_weights()
        self.check_values()

    def check_values(self) -> None:
        rows = self.rows
        if is_surely_within(rows, MAX_VALUE):
            return
        for span in spans(len(rows), block_rows(rows.shape[1])):
            sizes = np.abs(rows[span], dtype=np.float64)
            fine = ~(sizes > MAX_VALUE) if self.may_have_gaps else sizes <= MAX_VALUE
            if not fine.all():
                row, column = divmod(int(fine.argmin()), rows.shape[1])
                raise self._bad_value(span.start + row, column)

    def check_weights(self) -> None:
        if self.weights is None:
            return
        if self.weights.shape != (len(self.rows),):
            raise InvalidArgumentError(
                f"got weights of shape {self.weights.shape} for {len(self.rows):,} rows; "
                "give one for each row",
                "INVALID_WEIGHT",
            )
        fine = (self.weights >= 0) & (self.weights <= MAX_WEIGHT)
        if not fine.all():
            row = int(fine.argmin())
            raise InvalidArgumentError(
                f"the weight of row {self.first_row + row} is {self.weights[row]}; "
                f"weights must be from 0 to {MAX_WEIGHT:g}",
                "INVALID_WEIGHT",
            )

    def _bad_value(self, row: int, column: int) -> InvalidArgumentError:
        name = f" ({quote(self.names[column])})" if column < len(self.names) else ""
        value = self.rows[row, column]
        hint = ", unless the model's `missing` policy is skip or impute" if np.isnan(value) else ""
        return InvalidArgumentError(
            f"row {self.first_row + row}, column {column}{name} is {value}; "
            f"values must be finite and at most {MAX_VALUE:g} in size{hint}",
            "INVALID_VALUE",
        )
