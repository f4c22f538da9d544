"""Parquet and .npy."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.table_io.input_stream import CHUNK_BYTES
from streampca._cli.table_io.number_format import NumberFormat, missing_markers
from streampca._cli.table_io.source import SAMPLE_ROWS, Cells, ParseTask, Source

_SAMPLE_CELLS = 1 << 15
_MIN_ROWS = 25
_CHUNKS_PER_SCAN = 4
Frames = Callable[[int], Iterator[pl.DataFrame]]


def open_parquet(path: Path, options: ReadOptions) -> Source:
    # An absolute path without globbing can only mean this one local file.
    scan = pl.scan_parquet(path.absolute(), glob=False)
    names = tuple(scan.collect_schema().names())
    shape = scan.select(pl.len()).collect().item(), len(names)

    def frames(step: int) -> Iterator[pl.DataFrame]:
        # One long scan would keep the file's pages, and decode many row groups ahead.
        for start in range(0, shape[0], _CHUNKS_PER_SCAN * step):
            yield from scan.slice(start, _CHUNKS_PER_SCAN * step).collect().iter_slices(step)

    return _source(names, shape, frames, options)


def open_npy(path: Path, options: ReadOptions) -> Source:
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
        return array.T if options.transpose else array

    names, n_rows = mapped().dtype.names, len(mapped())
    width = len(names) if names else mapped().shape[1]

    def frames(step: int) -> Iterator[pl.DataFrame]:
        for start in range(0, n_rows, step):
            # Mapped again each time, so that the pages already read leave memory.
            part = mapped()[start : start + step]
            if names:
                yield pl.from_numpy(part.astype(part.dtype.newbyteorder("=")))
            else:
                yield pl.from_numpy(part.astype(np.float64, order="F"), orient="row")

    return _source(names, (n_rows, width), frames, options)


def _source(
    names: tuple[str, ...] | None, shape: tuple[int, int], frames: Frames, options: ReadOptions
) -> Source:
    n_rows, width = shape
    if not (n_rows and width):
        raise InputError("it has no rows")
    head = next(frames(min(max(_SAMPLE_CELLS // width, _MIN_ROWS), SAMPLE_ROWS)))

    def parse_tasks(_numeric: object) -> Iterator[ParseTask]:
        done = 0
        for frame in frames(max(1, CHUNK_BYTES // (8 * width))):
            numbers = done + 1 + np.arange(frame.height)
            done += frame.height
            yield ParseTask(partial(Cells, frame, numbers), done / n_rows)

    return Source(
        header=names,
        sample=[["" if cell is None else str(cell).strip() for cell in each] for each in head],
        number_format=NumberFormat(missing_markers(options), (options.decimal or ".")[0]),
        parse_tasks=parse_tasks,
        unit="row",
    )
