"""What every file format provides: a sample of its cells, and tasks that parse all of them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca._cli.table_io.number_format import NumberFormat
from streampca._core.errors import quote

SAMPLE_ROWS = 1000


class Cells(NamedTuple):
    """Every column of some rows, as text or typed, and the line that each row is on."""

    frame: pl.DataFrame
    lines: NDArray[np.int64]

    @classmethod
    def from_text(cls, rows: Sequence[Sequence[str]], lines: Sequence[int], width: int) -> Self:
        frame = pl.DataFrame(rows, {str(c): pl.String for c in range(width)}, orient="row")
        return cls(frame.select(pl.all().replace("", None)), np.array(lines, np.int64))


class ParseTask(NamedTuple):
    """Parses one chunk when called, so that a thread pool can do the work."""

    parse: Callable[[], Cells]
    fraction_done: float | None


@dataclass(frozen=True)
class Source:
    """`sample` holds the first cells of each column. `parse_tasks` takes the numeric columns."""

    header: tuple[str, ...] | None
    sample: Sequence[Sequence[str]]
    number_format: NumberFormat
    parse_tasks: Callable[[Collection[int]], Iterator[ParseTask]]
    unit: str = "line"

    @property
    def width(self) -> int:
        return len(self.sample)

    def given_name(self, column: int) -> str:
        return self.header[column] if self.header else ""

    def name(self, column: int) -> str:
        return self.given_name(column) or f"column{column + 1}"

    def describe(self, column: int) -> str:
        name = self.given_name(column)
        return f"column {column + 1}" + (f" ({quote(name)})" if name else "")


def columns_of(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    return [[row[column].strip() for row in rows] for column in range(width)]
