"""What every format gives: a sample to decide by, and then the cells, piece by piece."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streampca._cli.reading.numbers import Notation
from streampca._core.errors import quote

PIECE_BYTES = 8 << 20
SAMPLE_ROWS = 1000


class Cells(NamedTuple):
    """Every column of some rows, as text or typed, and the line that each row is on."""

    frame: pl.DataFrame
    lines: NDArray[np.int64]


class Piece(NamedTuple):
    """Parsing is put off, so that threads can share it."""

    parse: Callable[[], Cells]
    share_done: float | None


@dataclass(frozen=True, kw_only=True)
class Source:
    """`sample` holds the first cells of each column. `pieces` is told which are to be numbers."""

    header: tuple[str, ...] | None
    sample: Sequence[Sequence[str]]
    notation: Notation
    pieces: Callable[[Collection[int]], Iterator[Piece]]
    unit: str = "line"

    @property
    def width(self) -> int:
        return len(self.sample)

    def given_name(self, column: int) -> str:
        return self.header[column] if self.header else ""

    def name(self, column: int) -> str:
        return self.given_name(column) or f"column{column + 1}"

    def mention(self, column: int) -> str:
        name = self.given_name(column)
        return f"column {column + 1}" + (f" ({quote(name)})" if name else "")


def text_cells(rows: Sequence[Sequence[str]], lines: Sequence[int], width: int) -> Cells:
    frame = pl.DataFrame(rows, {str(column): pl.String for column in range(width)}, orient="row")
    return Cells(frame.select(pl.all().replace("", None)), np.array(lines, np.int64))


def columns_of(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    return [[row[column].strip() for row in rows] for column in range(width)]
