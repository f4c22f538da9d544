"""Finds where a table starts in delimited text, and whether it has a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.table_io.delimiters import SPACE, TextRow, usual_width
from streampca._cli.table_io.number_format import looks_numeric, missing_markers
from streampca._client.results.display import counted
from streampca._core.arrays import Array
from streampca._core.errors import quote, quote_some

_UNIT = re.compile(
    r"[\[(]\D.*[\])]|[^\d#]*[%°/²³$€£¥]([^\d#]+[23]?)?|[kmcµ]?(m|g|s|l|V|A|W|Pa|Hz|bar)|pp[mb]|rpm"
)
_PLAIN = re.compile(r"[-+]?[0-9]{1,20}\.?[0-9]*([eE][-+]?[0-9]{1,2})?")
_MANY_ROWS = 10
_MIN_SAMPLED_ROWS = 12
_SAMPLED_CELLS = 1 << 13


class NoTableError(InputError):
    """No line so far has a number."""


@dataclass(frozen=True)
class Layout:
    """`header` has one name for each column, and `header_row` is its line as written."""

    width: int
    first_line: int
    header: tuple[str, ...] | None = None
    header_row: TextRow | None = None


class LayoutDetector:
    def __init__(self, rows: Sequence[TextRow], delimiter: str, options: ReadOptions) -> None:
        self._rows, self._delimiter, self._options = rows, delimiter, options
        self._markers = missing_markers(options)
        self._width = usual_width(rows)
        if not rows:
            raise NoTableError("it has no rows")
        if not self._width:
            looked_at = "line" if len(rows) == 1 else counted(len(rows), "line")
            raise NoTableError(f"found no numbers in its first {looked_at}")
        regular = [row for row in rows if len(row.cells) == self._width]
        sampled = regular[-max(_MIN_SAMPLED_ROWS, _SAMPLED_CELLS // self._width) :]
        self._body = [row for row in sampled if row.n_numbers] or regular
        self._numeric = [column for column in range(self._width) if self._is_numeric(column)]

    def find(self, known_names: Sequence[str]) -> Layout:
        rows, options = self._rows, self._options
        start = next((index for index, row in enumerate(rows) if self._is_data(row)), 0)
        names_above = [index for index in range(start) if self._is_names(rows[index])]
        if options.header and (options.skip is not None or not names_above):
            return self._below(self._first_row())
        if options.header is False:
            return Layout(self._width, rows[self._first_row()].line)
        if names_above:
            return self._choose_header(names_above)
        while start and self._may_be_data(rows[start - 1]):
            start -= 1
        if known_names and set(known_names) <= set(rows[start].filled):
            return self._below(start)
        if start and options.skip is None:
            self._refuse_mismatched_header(rows[start - 1])
        row = rows[start]
        below = [each.cells for each in self._body if each is not row]
        if len(row.cells) == self._width and _may_be_names(row.cells, below):
            raise InputError(
                f"line {row.line} ({quote_some(row.filled)}) may be the names of the columns or "
                "the first row; give --header or --no-header"
            )
        return Layout(self._width, row.line)

    def _first_row(self) -> int:
        """The row after --skip, or else the first that has the table's width and is not a title."""
        for index, row in enumerate(self._rows if self._options.skip is None else ()):
            if len(row.cells) == self._width and 2 * len(row.filled) > len(self._numeric):
                return index
        return 0

    def _is_numeric(self, column: int) -> bool:
        cells = [row.cells[column].strip() for row in self._body]
        present = [cell for cell in cells if cell.lower() not in self._markers]
        return bool(present) and 2 * sum(map(looks_numeric, present)) >= len(present)

    def _in_numeric_columns(self, cells: Sequence[str]) -> list[str]:
        return [cells[column].strip() for column in self._numeric]

    def _is_data(self, row: TextRow) -> bool:
        if len(row.cells) != self._width:
            return False
        count = sum(map(looks_numeric, self._in_numeric_columns(row.cells)))
        return 2 * count > len(self._numeric)

    def _may_be_data(self, row: TextRow) -> bool:
        """A damaged row counts as data, so that it is reported and not skipped as a title."""
        count = row.n_numbers + sum(cell.lower() in self._markers for cell in row.filled)
        if len(row.cells) == self._width and self._delimiter != SPACE:
            return count > 0
        return 2 * count > len(row.filled)

    def _names(self, row: TextRow) -> list[str] | None:
        """One cell for each column, if the row can be lined up with them."""
        names = [cell.strip() for cell in row.cells]
        if names[0] == "#" and self._delimiter == SPACE:
            del names[0]
        elif names[0].startswith("# "):
            names[0] = names[0][2:]
        if self._width == 1 and self._delimiter == SPACE:
            return [" ".join(names)]
        while len(names) > self._width and not names[-1]:
            names.pop()
        if not any(cell.strip() for each in self._body for cell in each.cells[len(names) :]):
            names += [""] * (self._width - len(names))
        elif len(names) == self._width - 1 and self._has_row_names():
            names.insert(0, "")  # As R writes them.
        return names if len(names) == self._width else None

    def _has_row_names(self) -> bool:
        first = [row.cells[0].strip() for row in self._body]
        counts_up = all(map(str.isdecimal, first)) and all(
            int(one) < int(two) for one, two in pairwise(first)
        )
        return counts_up or 0 not in self._numeric

    def _is_names(self, row: TextRow) -> bool:
        if (names := self._names(row)) is None:
            return False
        cells = self._in_numeric_columns(names)
        n_words = sum(c.lower() not in self._markers and not looks_numeric(c) for c in cells)
        if self._width > 1 and len(row.filled) == 1 and names[0]:
            return False  # A title, padded by a spreadsheet.
        return not any(map(looks_numeric, cells)) and 2 * n_words >= max(len(cells), 1)

    def _choose_header(self, candidates: Sequence[int]) -> Layout:
        last = candidates[-1]
        for index in (last - 1, last):
            if index in candidates and self._has_units_below(index):
                return self._below(index, n_rows=2)
        upper, lower = self._rows[last - 1], self._rows[last]
        if len(self._numeric) == 1 and last - 1 in candidates and upper.line + 1 == lower.line:
            (word,) = self._in_numeric_columns(self._names(lower) or [])
            raise InputError(
                f"line {lower.line}, column {self._numeric[0] + 1} has {quote(word)}; "
                f"correct it, or give --skip {upper.line} if that line is the header"
            )
        return self._below(last)

    def _has_units_below(self, index: int) -> bool:
        below = self._rows[index + 1 : index + 2]
        if not below or below[0].line != self._rows[index].line + 1:
            return False
        if (names := self._names(below[0])) is None:
            return False
        cells = [
            cell for cell in self._in_numeric_columns(names) if cell.lower() not in self._markers
        ]
        return bool(cells) and all(map(_UNIT.fullmatch, cells))

    def _below(self, index: int, n_rows: int = 1) -> Layout:
        row = self._rows[index]
        if (names := self._names(row)) is None:
            raise self._width_mismatch(row)
        if index + n_rows >= len(self._rows):
            raise NoTableError("it has a header and no rows")
        return Layout(self._width, self._rows[index + n_rows].line, tuple(names), row)

    def _refuse_mismatched_header(self, row: TextRow) -> None:
        if self._delimiter == SPACE or row.cells[0].startswith("#"):
            return
        if len(row.filled) > 1:
            raise self._width_mismatch(row)
        is_one_word = len(row.cells) == 1 and SPACE not in row.filled[0]
        if is_one_word and (self._delimiter, self._width) == (",", 2):
            raise InputError(
                f"line {row.line} is one word, and the rows have one comma; give --decimal , if "
                f"they are one column, or --skip {row.line} if that line is a title"
            )

    def _width_mismatch(self, row: TextRow) -> InputError:
        return InputError(
            f"line {row.line} has {len(row.cells):,} names, but the rows have {self._width:,} "
            f"cells; correct it, or give --skip {row.line} to go without that line"
        )


def _may_be_names(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Detects a header of numbers, such as years or wavelengths: unlike data, it is ordered."""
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
