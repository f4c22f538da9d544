"""Cells to rows of floats, refusing by line and column whatever is not a usable number."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca._cli.failures import InputError
from streampca._cli.reading.kinds import Kind
from streampca._cli.reading.numbers import looks_numeric
from streampca._cli.reading.selection import Selection
from streampca._cli.reading.source import Cells, Source
from streampca._core.arrays import Array, Mask
from streampca._core.errors import quote
from streampca._core.limits import MAX_VALUE
from streampca._core.state.batch import is_surely_within


@dataclass(frozen=True, slots=True)
class Block:
    """`labels` are the other columns of the same rows, in the order of the selection's."""

    rows: Array
    labels: list[pl.Series]
    lines: NDArray[np.int64]


class Converter:
    """`gap_advice` is what to say about a missing value, or None if those are allowed."""

    def __init__(self, source: Source, selection: Selection, gap_advice: str | None) -> None:
        self._source, self._selection, self._gap_advice = source, selection, gap_advice
        self._marker_values = source.notation.marker_values()

    def convert(self, cells: Cells) -> Block:
        columns, selection = cells.frame.get_columns(), self._selection
        rows = self._numbers(columns, cells)
        if self._marker_values:
            rows = np.where(np.isin(rows, self._marker_values), np.nan, rows)
        if not is_surely_within(rows, MAX_VALUE):
            advice = f"values must be finite and at most {MAX_VALUE:g} in size"
            self._refuse(np.abs(rows) > MAX_VALUE, cells, advice)
            if self._gap_advice:
                advice = f"that is a missing value, so {self._gap_advice}"
                self._refuse(np.isnan(rows), cells, advice)
        for column, kind in selection.doubted.items():
            self._refuse_late_numbers(columns[column], column, kind, cells)
        return Block(rows, [columns[column] for column in selection.labels], cells.lines)

    def _numbers(self, columns: list[pl.Series], cells: Cells) -> Array:
        parsed, strays = [], []
        for column in self._selection.features:
            values = columns[column]
            if values.dtype != pl.Float64:
                values, is_stray = self._source.notation.parse(values, column)
                if is_stray.any():
                    strays.append((int(is_stray.arg_true()[0]), column))
            parsed.append(values)
        if strays:
            row, column = min(strays)
            raise self._error(cells, row, column, self._stray_advice(cells, row, column))
        return pl.DataFrame(parsed).to_numpy()

    def _stray_advice(self, cells: Cells, row: int, column: int) -> str:
        cell, decimal = str(cells.frame.item(row, column)).strip(), self._source.notation.decimal
        if looks_numeric(cell):
            return (
                f"the decimal mark is taken to be {decimal!r}, so correct it, or name the mark "
                "with --decimal, and the other may group thousands"
            )
        fixes = f"declare it missing with --na, or give --exclude {column + 1}"
        if self._source.header is None and cells.lines[row] == cells.lines[0] <= 100:
            fixes = f"give --header if that line names the columns, {fixes}"
        elif len(cells.lines) - row <= 3:
            fixes = f"give --footer N if the table has ended, {fixes}"
        return f"that is not a number, so correct it, {fixes}"

    def _refuse_late_numbers(self, texts: pl.Series, column: int, kind: Kind, cells: Cells) -> None:
        if texts.null_count() == len(texts):
            return
        if not (texts.dtype == pl.String or texts.dtype.is_numeric()):
            return
        # A spread of a text column's cells is enough to tell whether most are numbers.
        step = 1 if kind is Kind.EMPTY else max(1, len(texts) // 100)
        values, is_word = self._source.notation.parse(texts.gather_every(step), column)
        is_number = values.is_finite() & ~values.is_in(self._marker_values)
        if is_number.sum() > (0 if kind is Kind.EMPTY else is_word.sum()):
            advice = (
                f"it was left out as {kind}, going by the first rows, so give "
                f"--include {column + 1} or --exclude {column + 1}"
            )
            raise self._error(cells, step * int(is_number.arg_true()[0]), column, advice)

    def _refuse(self, is_bad: Mask, cells: Cells, advice: str) -> None:
        if is_bad.any():
            row, index = divmod(int(is_bad.argmax()), is_bad.shape[1])
            raise self._error(cells, row, self._selection.features[index], advice)

    def _error(self, cells: Cells, row: int, column: int, advice: str) -> InputError:
        cell = cells.frame.item(row, column)
        return InputError(
            f"{self._source.unit} {cells.lines[row]}, {self._source.mention(column)} has "
            f"{'no value' if cell is None else quote(cell)}; {advice}"
        )
