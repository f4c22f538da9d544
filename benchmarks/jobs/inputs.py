"""Rows in the forms that callers hold them in. All of this happens before the clock starts."""

import importlib
from typing import Any

from benchmarks.data import Rows
from benchmarks.oracle import decompose


def held_as(rows: Rows, frame: str | None) -> Any:
    """Return the rows as they are, or as a data frame of `pandas` or `polars`."""
    if frame is None:
        return rows
    columns = {f"x{index}": column.copy() for index, column in enumerate(rows.T)}
    return importlib.import_module(frame).DataFrame(columns)


def call_input(rows: Rows, method: str, k: float, batch: int) -> Rows:
    """Return what a call to `method` is given: the first rows, or their exact scores."""
    if method == "inverse_transform":
        return decompose(rows, k).transform(rows[:batch]).astype(rows.dtype)
    return rows[:batch]
