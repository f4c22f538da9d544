"""Parquet and .npy."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from streampca._cli.failures import InputError
from streampca._cli.options import Reading
from streampca._cli.reading.numbers import Notation, markers_of
from streampca._cli.reading.source import PIECE_BYTES, SAMPLE_ROWS, Cells, Piece, Source

_SAMPLE_CELLS = 1 << 15
_FEWEST_ROWS = 25
_PIECES_PER_SCAN = 4
Frames = Callable[[int], Iterator[pl.DataFrame]]


def open_parquet(path: Path, reading: Reading) -> Source:
    # An absolute path that is no pattern can only mean this one local file.
    scan = pl.scan_parquet(path.absolute(), glob=False)
    names = tuple(scan.collect_schema().names())

    shape = scan.select(pl.len()).collect().item(), len(names)

    def frames(step: int) -> Iterator[pl.DataFrame]:
        # One long scan would keep the file's pages, and decode many row groups ahead.
        for start in range(0, shape[0], _PIECES_PER_SCAN * step):
            yield from scan.slice(start, _PIECES_PER_SCAN * step).collect().iter_slices(step)

    return _source(names, shape, scan.head(_sample_rows(len(names))).collect(), frames, reading)


def open_npy(path: Path, reading: Reading) -> Source:
    def mapped() -> Any:
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            raise InputError(f"it is not a whole array of plain values: {error}") from None
        if array.dtype.names and array.ndim == 1:
            return array
        if array.ndim not in (1, 2) or array.dtype.kind not in "fiub":
            raise InputError(
                f"it holds {array.dtype} of shape {array.shape}; give a table of real numbers"
            )
        array = array[:, None] if array.ndim == 1 else array
        return array.T if reading.transpose else array

    names, n_rows = mapped().dtype.names, len(mapped())
    width = len(names) if names else mapped().shape[1]

    def frames(step: int) -> Iterator[pl.DataFrame]:
        for start in range(0, n_rows, step):
            # Mapped anew each time, so that the pages already read leave memory.
            part = mapped()[start : start + step]
            if names:
                yield pl.from_numpy(part.astype(part.dtype.newbyteorder("=")))
            else:
                yield pl.from_numpy(part.astype(np.float64, order="F"), orient="row")

    head = next(frames(_sample_rows(width)), pl.DataFrame())
    return _source(names, (n_rows, width), head, frames, reading)


def _sample_rows(width: int) -> int:
    return min(max(_SAMPLE_CELLS // max(width, 1), _FEWEST_ROWS), SAMPLE_ROWS)


def _source(
    names: tuple[str, ...] | None,
    shape: tuple[int, int],
    head: pl.DataFrame,
    frames: Frames,
    reading: Reading,
) -> Source:
    n_rows, width = shape
    if not (n_rows and width):
        raise InputError("it has no rows")

    def pieces(_numeric: object) -> Iterator[Piece]:
        done = 0
        for frame in frames(max(1, PIECE_BYTES // (8 * width))):
            numbers = done + 1 + np.arange(frame.height)
            done += frame.height
            yield Piece(partial(Cells, frame, numbers), done / n_rows)

    return Source(
        header=names,
        sample=[["" if cell is None else str(cell).strip() for cell in each] for each in head],
        notation=Notation(markers_of(reading), (reading.decimal or ".")[0]),
        pieces=pieces,
        unit="row",
    )
