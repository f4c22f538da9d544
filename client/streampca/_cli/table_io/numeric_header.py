"""Detects a header of numbers, such as years or wavelengths: it is ordered, unlike the data."""

import re
from collections.abc import Sequence

import numpy as np

from streampca._core.arrays import Array

_PLAIN = re.compile(r"[-+]?[0-9]{1,20}\.?[0-9]*([eE][-+]?[0-9]{1,2})?")
_MANY_ROWS = 10


def may_be_names(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    first = _values(cells)
    is_number = ~np.isnan(first)
    first = first[is_number]
    if len(first) < 2 or not below or not _is_ordered(first):
        return False
    others = np.array([_values(row)[is_number] for row in below])
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    is_many, is_whole = len(others) >= _MANY_ROWS, not (first % 1).any()
    is_alone_whole = is_whole and (others % 1 > 0).any(axis=1).mean() > 0.9
    is_even = len(first) > 2 and np.ptp(np.diff(first)) <= 1e-6 * np.ptp(first)
    is_alone_ordered = np.mean([_is_ordered(row) for row in others]) < 0.5

    is_sequence = (is_even or len(first) > 7) and is_alone_ordered and (is_many or is_alone_whole)
    is_positions = is_alone_whole and (first == np.arange(len(first))).all()
    is_far = is_many and (np.abs(first - (low + high) / 2) > 3 * (high - low)).all()
    is_alone_recent = is_alone_whole or not (abs(others - 2000) < 200).any()
    is_years = is_whole and (abs(first - 2000) < 200).all() and is_alone_recent
    has_empty_corner = not cells[0].strip() and all(row[0].strip() for row in below)
    return bool(is_sequence or is_positions or is_far or is_years or has_empty_corner)


def _values(cells: Sequence[str]) -> Array:
    """Approximate values, since the number format is not yet known."""
    plain = (cell.strip().replace(",", ".") for cell in cells)
    return np.array([float(cell) if _PLAIN.fullmatch(cell) else np.nan for cell in plain])


def _is_ordered(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
