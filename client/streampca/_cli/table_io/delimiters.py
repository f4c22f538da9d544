"""Splits lines into cells, and detects the delimiter."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.table_io.number_format import looks_numeric

SPACE = " "
_DELIMITERS = ",;\t|"
_RULE = re.compile(r"[-=_*+|: ]*[-=_*]{3}[-=_*+|: ]*")
_TWO_NUMBERS = re.compile(r"[-+.\deE]+(\s+[-+.\deE]+)+")
_SNIFFED_CHARACTERS = 1 << 15


class TextRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def n_numbers(self) -> int:
        return sum(map(looks_numeric, self.filled))


def split(lines: Iterable[str], first_line: int, delimiter: str) -> Iterator[TextRow]:
    """The rows, without blank lines and horizontal rules."""
    if delimiter == SPACE:
        lines = (line.replace("\t", SPACE).strip() for line in lines)
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            text = "".join(cells).strip()
            # A row of "-" cells is a row of missing values, and not a rule.
            if text and not (_RULE.fullmatch(text) and max(map(len, cells)) > 2):
                yield TextRow(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {line} cannot be split into cells ({str(error).partition(' - ')[0]}); "
            "look for an unclosed quote or a stray line break"
        ) from None


def usual_width(rows: Iterable[TextRow]) -> int:
    """The commonest count of cells among rows with numbers, or 0 if there are none."""
    widths = Counter(
        len(row.cells) for row in rows if any(looks_numeric(cell.strip()) for cell in row.cells)
    )
    return max(widths, key=widths.__getitem__, default=0)


def choose_delimiter(lines: Sequence[str], options: ReadOptions) -> str:
    """The delimiter that leaves the most digits in cells that are numbers."""
    if options.delimiter:
        return options.delimiter
    # The last lines are the furthest from any title.
    trial = lines[-max(3, _SNIFFED_CHARACTERS * len(lines) // (sum(map(len, lines)) + 1)) :]
    text = "".join(trial)
    candidates = {each: _try(trial, each) for each in _DELIMITERS if each in text}
    candidates = {each: rows for each, rows in candidates.items() if usual_width(rows) > 1}
    if options.decimal == "," and '"' not in text:
        candidates.pop(",", None)
    if not candidates:
        return SPACE
    best = max(candidates, key=lambda each: (_digits(candidates[each]), each != ","))
    # Labels contain spaces too, so the evidence must be cells like the "6 1" in "2,6 1,5".
    rows = candidates[best]
    n_spaced = sum(any(map(_TWO_NUMBERS.fullmatch, row.filled)) for row in rows)
    if 2 * n_spaced > len(rows) and _digits(_try(trial, SPACE)) > _digits(rows):
        return SPACE
    return best


def _try(lines: Sequence[str], delimiter: str) -> list[TextRow]:
    try:
        # Line by line, since the trial may begin inside a quoted cell.
        return [row for line in lines for row in split([line], 0, delimiter)]
    except InputError:
        return []  # Such as a cell too long for csv. The real split reports it if it matters.


def _digits(rows: Iterable[TextRow]) -> int:
    numbers = "".join(cell for row in rows for cell in row.filled if looks_numeric(cell))
    return sum(map(numbers.count, "0123456789"))
