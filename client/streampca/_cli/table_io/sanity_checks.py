"""Checks for rows that parse correctly but would give a wrong model, such as totals."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.output import note
from streampca._cli.table_io.float_conversion import RowBlock
from streampca._cli.table_io.source import Source
from streampca._core.arrays import Array
from streampca._core.errors import quote

_USUAL_MARKERS = [-99, -99.9, -99.99, -200, -999, -999.9, -999.99, -9999, -99999, -32768]
_USUAL_MARKERS += [999, 999.9, 9999, 9999.9, 99999]
_TOTAL = r"(?i)^ *(((grand|sub)[ -]?)?totals?|sum|summe|gesamt)[ :]*$"
_MEAN = r"(?i)^ *(mean|average|avg|median)[ :]*$"
_MAX_CLOSING_ROWS = 8
_MAX_SEARCHED_ROWS = 10_000
_MIN_ROWS = 5
# Totals come from spreadsheets, which are rarely larger than this.
_MAX_SUMMED_CELLS = 1 << 22
# A line number, and what is suspicious about that line.
_Finding = tuple[int, str]


def check_first_block(
    block: RowBlock, source: Source, features: Sequence[int], options: ReadOptions, learn: bool
) -> None:
    if not options.na and (message := _undeclared_marker(block, source, features)):
        if learn:
            raise InputError(message)
        note(f"Warning: {message}.")
    if learn and not options.transpose and _may_be_transposed(block.rows):
        note("Warning: each row looks like one feature. If it is, give --transpose.")


def check_for_totals(blocks: Iterator[RowBlock], *, has_footer: bool) -> Iterator[RowBlock]:
    """Pass the blocks on, and fail at the end if a row is a total of others.

    If the user has said where the table ends, it is only a warning.
    """
    last, n_rows, sums, total = None, 0, np.zeros(()), None
    for last in blocks:
        n_rows += len(last.rows)
        if is_summed := n_rows * last.rows.shape[1] <= _MAX_SUMMED_CELLS:
            sums = sums + np.nansum(last.rows, axis=0)
        if n_rows == len(last.rows):
            total = _first_total(last)
        yield last
    if last is None:
        return
    summary = _closing_summary(last)
    if not summary and is_summed and n_rows > _MIN_ROWS:
        row = last.rows[-1]
        # Centred data sums to 0, which makes each row the others' negative and not their sum.
        if row.all() and np.allclose(sums - row, row, rtol=1e-4, atol=0):
            summary = last.lines[-1], "is the sum of the rows above"
    if not (finding := min(filter(None, [total, summary]), default=None)):
        return
    line, problem = finding
    found = f"line {line} {problem}"
    if has_footer:
        note(f"Warning: {found}, and was learned like any other row.")
        return
    fix = "remove such rows"
    if summary and summary[0] == line:
        fix = f"give --footer {last.lines[-1] - line + 1} to end the table above it"
    raise InputError(f"{found}; {fix}, or give --footer 0 if it is a row like the others")


def _undeclared_marker(block: RowBlock, source: Source, features: Sequence[int]) -> str | None:
    """Names a value such as -999 that is further from the other values than their whole range."""
    rows = block.rows
    extremes = np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows)], axis=1)
    for index, end in np.argwhere(np.isin(extremes, _USUAL_MARKERS)):
        values, marker = rows[:, index], extremes[index, end]
        others = values[(values != marker) & ~np.isnan(values)]
        if len(others) >= _MIN_ROWS and np.abs(others - marker).min() > np.ptp(others):
            return (
                f"{source.unit} {block.lines[np.argmax(values == marker)]}, "
                f"{source.describe(features[index])} has {marker:g}, which looks like a marker for "
                f"missing values; give --na {marker:g} if it is, or --na none if it is a reading"
            )
    return None


def _may_be_transposed(rows: Array) -> bool:
    """Whether each of a few long rows stays near its own level, as one sensor's values would."""
    if not _MIN_ROWS <= len(rows) < rows.shape[1] or np.isnan(rows).any():
        return False
    return bool(np.median(rows.std(axis=0)) > 10 * np.median(rows.std(axis=1)))


def _first_total(block: RowBlock) -> _Finding | None:
    found = (
        (block.lines[row], f"is labelled {quote(column[row])}")
        for column in block.labels
        if column.dtype == pl.String
        for row in column.head(_MAX_SEARCHED_ROWS).str.contains(_TOTAL).arg_true()[:1]
    )
    return min(found, default=None)


def _closing_summary(block: RowBlock) -> _Finding | None:
    """A label that occurs more than once is a class, like "average" among "good" and "poor"."""
    start = max(0, len(block.rows) - _MAX_CLOSING_ROWS)
    found = (
        (block.lines[row], f"is labelled {quote(column[row])}")
        for column in block.labels
        if column.dtype == pl.String
        for row in start + column[start:].str.contains(f"{_TOTAL}|{_MEAN}").arg_true()
        if (column == column[row]).sum() == 1
    )
    return min(found, default=None)
