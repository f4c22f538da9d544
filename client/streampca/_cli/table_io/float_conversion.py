"""Converts cells to floats. An unusable value is reported with its line and column."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca._cli.errors import InputError
from streampca._cli.table_io.column_selection import Selection
from streampca._cli.table_io.column_types import ColumnType
from streampca._cli.table_io.number_format import looks_numeric
from streampca._cli.table_io.source import Cells, Source
from streampca._core.arrays import Array, Mask
from streampca._core.errors import quote
from streampca._core.limits import MAX_VALUE
from streampca._core.state.batch import is_surely_within


@dataclass(frozen=True, slots=True)
class RowBlock:
    """`labels` are the columns that are not features, under their names."""

    rows: Array
    labels: list[pl.Series]
    lines: NDArray[np.int64]


class FloatConverter:
    """`gap_advice` is what to say about a missing value, or None if those are allowed."""

    def __init__(self, source: Source, selection: Selection, gap_advice: str | None) -> None:
        self._source, self._selection, self._gap_advice = source, selection, gap_advice
        self._marker_values = source.number_format.marker_values()

    def convert(self, cells: Cells) -> RowBlock:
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
        for column, kind in selection.guessed.items():
            if kind in (ColumnType.TEXT, ColumnType.EMPTY):
                self._refuse_late_numbers(column, kind, cells)
        labels = [columns[column].alias(self._source.name(column)) for column in selection.labels]
        return RowBlock(rows, labels, cells.lines)

    def _numbers(self, columns: list[pl.Series], cells: Cells) -> Array:
        parsed, invalid = [], []
        for column in self._selection.features:
            values = columns[column]
            if values.dtype != pl.Float64:
                values, is_invalid = self._source.number_format.parse(values, column)
                if is_invalid.any():
                    invalid.append((int(is_invalid.arg_true()[0]), column))
            parsed.append(values)
        if invalid:
            row, column = min(invalid)
            raise self._error(cells, row, column, self._invalid_cell_advice(cells, row, column))
        return pl.DataFrame(parsed).to_numpy()

    def _invalid_cell_advice(self, cells: Cells, row: int, column: int) -> str:
        decimal = self._source.number_format.decimal
        if looks_numeric(str(cells.frame.item(row, column)).strip()):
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

    def _refuse_late_numbers(self, column: int, kind: ColumnType, cells: Cells) -> None:
        """Refuse numbers in a column that was left out because its first rows had none."""
        texts = cells.frame.to_series(column)
        if texts.count() == 0 or not (texts.dtype == pl.String or texts.dtype.is_numeric()):
            return
        # A sample of a text column's cells is enough to tell whether most are numbers.
        step = 1 if kind is ColumnType.EMPTY else max(1, len(texts) // 100)
        values, is_word = self._source.number_format.parse(texts.gather_every(step), column)
        is_number = values.is_finite() & ~values.is_in(self._marker_values)
        if is_number.sum() > (0 if kind is ColumnType.EMPTY else is_word.sum()):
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
            f"{self._source.unit} {cells.lines[row]}, {self._source.describe(column)} has "
            f"{'no value' if cell is None else quote(cell)}; {advice}"
        )
