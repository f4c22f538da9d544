"""Rows that parse well, and would still give a wrong model."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from streampca.cli.failures import InputError
from streampca.cli.reading.blocks import Block
from streampca.cli.reading.source import Source
from streampca.errors import quote
from streampca.moments import Array

_USUAL_MARKERS = [-99, -99.9, -99.99, -200, -999, -999.9, -999.99, -9999, -99999, -32768]
_USUAL_MARKERS += [999, 999.9, 9999, 9999.9, 99999]
_SUMMARY = re.compile(r"((grand|sub) ?)?totals?|sum|summe|gesamt|mean|average|avg", re.I)
_FEWEST_ROWS = 5
# A spreadsheet, which is where totals come from, has no more.
_MOST_SUMMED_CELLS = 1 << 22


def undeclared_marker(block: Block, source: Source, features: Sequence[int]) -> str | None:
    """Names a value such as -999 that lies further from the others than they are spread."""
    rows = block.rows
    extremes = np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows)], axis=1)
    for index, end in np.argwhere(np.isin(extremes, _USUAL_MARKERS)):
        values, marker = rows[:, index], extremes[index, end]
        others = values[(values != marker) & ~np.isnan(values)]
        if len(others) >= _FEWEST_ROWS and np.abs(others - marker).min() > np.ptp(others):
            return (
                f"{source.unit} {block.lines[np.argmax(values == marker)]}, "
                f"{source.mention(features[index])} has {marker:g}, which looks like a marker for "
                f"missing values; give --na {marker:g} if it is, or --na none if it is a reading"
            )
    return None


def may_be_transposed(rows: Array) -> bool:
    """Whether each of a few long rows keeps to a level of its own, as a sensor would."""
    if not _FEWEST_ROWS <= len(rows) < rows.shape[1] or np.isnan(rows).any():
        return False
    return bool(np.median(rows.std(axis=0)) > 10 * np.median(rows.std(axis=1)))


def refusing_totals(blocks: Iterator[Block]) -> Iterator[Block]:
    """Pass the blocks on, and fail at the end if the last row sums up the others."""
    last, n_rows, sums = None, 0, np.zeros(())
    for last in blocks:
        n_rows += len(last.rows)
        if is_summed := n_rows * last.rows.shape[1] <= _MOST_SUMMED_CELLS:
            sums = sums + np.nansum(last.rows, axis=0)
        yield last
    if last is None:
        return
    row, why = last.rows[-1], _summary_label(last.labels)
    if not why and is_summed and n_rows > _FEWEST_ROWS:
        # Centred data sums to 0, which makes each row the others' negative and not their sum.
        is_sum = row.all() and np.allclose(sums - row, row, rtol=1e-4, atol=0)
        why = "is the sum of the rows above" if is_sum else None
    if why:
        raise InputError(
            f"line {last.lines[-1]} {why}; give --footer 1 to go without the last line, "
            "or --footer 0 if it is a row like the others"
        )


def _summary_label(labels: Sequence[pl.Series]) -> str | None:
    for column in labels:
        text = column[-1]
        if isinstance(text, str) and _SUMMARY.fullmatch(text.strip(" :")):
            return f"is labelled {quote(text)}" if (column == text).sum() == 1 else None
    return None
