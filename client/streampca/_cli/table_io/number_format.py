"""How a file writes its numbers and its missing values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions

_MARKERS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", "."])
_OTHER = {".": ",", ",": "."}
# These group thousands and can mean nothing else.
_GROUP_SEPARATORS = " \u00a0\u202f\u2009'\u2019"


@cache
def _number_pattern(decimal: str, is_grouped: bool) -> re.Pattern[str]:
    marks = _GROUP_SEPARATORS + (_OTHER[decimal] if is_grouped else "")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+)"
    fraction = r"\.[0-9]*" if decimal == "." else ",[0-9]+"
    exponent = "(?:[eE][-+]?|[dD][-+])[0-9]+"
    return re.compile(rf"[-+−]?(?:{whole}(?:{fraction})?|[{decimal}][0-9]+)(?:{exponent})?")


_WITH_POINT, _WITH_COMMA = _number_pattern(".", True), _number_pattern(",", True)
_ANY = re.compile(f"{_WITH_POINT.pattern}|{_WITH_COMMA.pattern}")


def looks_numeric(cell: str) -> bool:
    """Whether it is a number in either convention."""
    return _ANY.fullmatch(cell) is not None


def missing_markers(options: ReadOptions) -> frozenset[str]:
    return _MARKERS | {marker.strip().lower() for marker in options.na or ()}


@dataclass(frozen=True)
class NumberFormat:
    """In the `grouped` columns, the mark that is not the decimal one groups thousands."""

    markers: frozenset[str]
    decimal: str = "."
    grouped: frozenset[int] = frozenset()

    def marker_values(self) -> list[float]:
        """Numeric markers match by value, so that -200 also covers -200.0."""
        texts = pl.Series(list(self.markers)).str.replace(",", ".", literal=True)
        return texts.cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_list()

    def parse(self, cells: pl.Series, column: int) -> tuple[pl.Series, pl.Series]:
        """The numbers, with null for all else, and which cells are neither numbers nor missing."""
        if cells.dtype != pl.String:
            values = cells.cast(pl.Float64, strict=False)
            return values, values.is_null() & cells.is_not_null()
        text = cells.str.strip_chars()
        is_grouped = column in self.grouped
        is_number = text.str.contains(f"^{_number_pattern(self.decimal, is_grouped).pattern}$")
        plain = dict.fromkeys(_GROUP_SEPARATORS + _OTHER[self.decimal], "")
        plain |= {self.decimal: ".", "−": "-", "d": "e", "D": "e"}
        values = text.str.replace_many(plain).cast(pl.Float64, strict=False)
        is_other = ~is_number.fill_null(True)
        if not is_other.any():
            return values, is_other
        is_marker = text.str.to_lowercase().is_in(list(self.markers)).fill_null(True)
        return values.set(is_other, None), is_other & ~is_marker


def detect_number_format(
    sample: Sequence[Sequence[str]], delimiter: str, options: ReadOptions
) -> NumberFormat:
    """Decide from the cells that only one convention can have written: 2,6 but not 1,234."""
    markers = missing_markers(options)
    if options.decimal:
        return NumberFormat(markers, options.decimal.value, frozenset(range(len(sample))))
    numbers = [_numbers_in(column) for column in sample]
    marked = [cell for column in numbers for cell in column if "." in cell or "," in cell]
    for_point = sum(not _WITH_COMMA.fullmatch(cell) for cell in marked)
    for_comma = sum("," in cell and not _WITH_POINT.fullmatch(cell) for cell in marked)
    if not (for_point or for_comma):
        _refuse_ambiguity(numbers, delimiter)
    is_comma = for_comma > for_point or (delimiter == ";" and not marked)
    decimal = "," if is_comma else "."
    grouped = (index for index, column in enumerate(numbers) if _is_grouped(column, decimal))
    return NumberFormat(markers, decimal, frozenset(grouped))


def _numbers_in(column: Sequence[str]) -> list[str]:
    """The column's numbers, or none if it is mostly text."""
    numbers = list(filter(looks_numeric, column))
    words = {cell for cell in column if not looks_numeric(cell)}
    return numbers if len(numbers) >= len(words) else []


def _refuse_ambiguity(numbers: Sequence[Sequence[str]], delimiter: str) -> None:
    for index, column in enumerate(numbers):
        # A point is a decimal point, except where spreadsheets with decimal commas write.
        is_point_ambiguous = delimiter == ";" or (
            delimiter == "\t" and any(len(cell) == 3 and cell.isdecimal() for cell in column)
        )
        for cell in column:
            if "," in cell or ("." in cell and is_point_ambiguous):
                mark = "," if "," in cell else "."
                raise InputError(
                    f"column {index + 1} has {cell!r}, and nothing shows what {mark!r} means; give "
                    f"--decimal {mark} for a decimal mark, or --decimal {_OTHER[mark]} if it "
                    "groups thousands"
                )


def _is_grouped(column: Sequence[str], decimal: str) -> bool:
    mark, pattern = _OTHER[decimal], _number_pattern(decimal, True)
    grouped = [cell for cell in column if mark in cell and pattern.fullmatch(cell)]
    # Among 2,6 and 3,1, a bare 1.234 is more likely a typo than a thousand.
    return bool(grouped) and (
        any(decimal in cell for cell in grouped) or not any(decimal in cell for cell in column)
    )
