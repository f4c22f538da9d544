"""Infers what a column holds from its name and its first cells."""

import re
from enum import StrEnum

import numpy as np
import polars as pl

from streampca._cli.table_io.number_format import looks_numeric
from streampca._cli.table_io.source import Source
from streampca._core.arrays import Array


class ColumnType(StrEnum):
    MEASUREMENT = "measurement"
    # Numeric, but not features.
    ID = "ID"
    TIME = "time"
    CLASS = "class"
    # Not numeric.
    TEXT = "text"
    EMPTY = "empty"


_ID_NAME = re.compile(
    r"(.* )?(id|idx|uid)|id .*|index|row|row ?(num|number|names)|no|nr|key|serial|seq|sequence"
    r"|zip|zip ?code|post ?code|unnamed \d+|index level \d+"
)
_CLOCK_NAME = re.compile(r"t|ts|(.* )?(time|epoch|elapsed)( .*)?|seconds")
_DATE_NAME = re.compile(r"(.* )?(date|datetime|time ?stamp)( .*)?|.* at")
_CALENDAR_NAME = re.compile(r"year|month|week|day|weekday|hour|minute")
_CLASS_NAME = re.compile(r"label|class|target|species|category|group|cluster|anomaly|changepoint")
_WITH_UNIT = re.compile(
    r"[-(]?[$€£¥<>] ?-?[\d.,]+\)?|\([\d.,]+\)|-?[\d.,\s]+[%$€£¥]"
    r"|-?\d+(\s|[.,]\d+\s?)[^\d\s.,:/-]{1,5}|-?[\d,]*\.\d+-"
)
# Fewer rows than this can be in increasing order by chance.
_LONG_RUN = 20
_UNIX_TIMES = [(1e9 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]


def infer_type(source: Source, column: int) -> ColumnType:
    markers = source.number_format.markers
    cells = [cell for cell in source.sample[column] if cell.lower() not in markers]
    if not cells:
        return ColumnType.EMPTY
    numbers = list(filter(looks_numeric, cells))
    words = [] if len(numbers) == len(cells) else [c for c in cells if not looks_numeric(c)]
    name = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", source.given_name(column))).lower()
    if not words:
        return _type_of_numbers(source, column, name, numbers)
    # When in doubt it is a measurement, so that its text is reported, not silently dropped.
    has_units = 2 * sum(bool(_WITH_UNIT.fullmatch(word)) for word in words) > len(words)
    is_numeric = len(numbers) >= len(words) or (numbers and len(set(words)) <= 2) or has_units
    if numbers and _ID_NAME.fullmatch(name) and name != "no":
        return ColumnType.ID
    if numbers and _CLASS_NAME.fullmatch(name) and len(set(cells)) <= _LONG_RUN:
        return ColumnType.CLASS
    return ColumnType.MEASUREMENT if is_numeric else ColumnType.TEXT


def rises_evenly(source: Source, column: int) -> bool:
    if not _may_rise(source, column):
        return False
    steps = np.diff(_values(source, column))
    return bool(len(steps) and steps.min() > 0 and np.ptp(steps) <= 0.05 * steps.min())


def _type_of_numbers(source: Source, column: int, name: str, cells: list[str]) -> ColumnType:
    if _DATE_NAME.fullmatch(name):
        return ColumnType.TIME
    if source.header and any(len(c) > 3 and c[0] == "0" and c.isdecimal() for c in cells):
        return ColumnType.ID
    is_unnamed_first = bool(source.header) and column == 0 and not source.given_name(0)
    names = _ID_NAME, _CLOCK_NAME, _CALENDAR_NAME, _CLASS_NAME
    is_id, is_clock, is_calendar, is_class = (each.fullmatch(name) for each in names)
    has_hint = is_unnamed_first or is_id or is_clock or is_calendar or is_class
    if not (has_hint or _may_rise(source, column)) or not len(values := _values(source, column)):
        return ColumnType.MEASUREMENT
    steps, is_whole = np.diff(values), not (values % 1).any()
    is_long, is_rising = len(values) >= _LONG_RUN, bool((steps >= 0).all())
    is_unix = any(low <= values.min() and values.max() < high for low, high in _UNIX_TIMES)
    is_unix = is_unix and np.ptp(values) < 0.5 * values.min()
    # In capitals, T is as often a temperature, and NO a gas.
    if name in ("t", "no") and not (
        source.given_name(column) != name.upper() and (steps > 0).all()
    ):
        is_id = is_clock = None
    if (is_clock and (is_rising or is_unix)) or (is_calendar and is_whole):
        return ColumnType.TIME
    if is_long and is_rising and is_unix:
        return ColumnType.TIME
    if is_whole and (is_id or is_unnamed_first or (is_long and (steps == 1).all())):
        return ColumnType.ID
    if is_class and is_whole and len(np.unique(values)) <= _LONG_RUN:
        return ColumnType.CLASS
    return ColumnType.MEASUREMENT


def _may_rise(source: Source, column: int) -> bool:
    """A quick check, which avoids parsing most columns."""
    cells = source.sample[column][:_LONG_RUN]
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return len(values) == _LONG_RUN and values == sorted(values)


def _values(source: Source, column: int) -> Array:
    cells = pl.Series(source.sample[column], dtype=pl.String)
    values, _ = source.number_format.parse(cells, column)
    return values.filter(values.is_finite()).to_numpy()
