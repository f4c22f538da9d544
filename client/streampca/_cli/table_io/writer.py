"""Writes frames as CSV, TSV, JSON Lines or Parquet."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from streampca._cli.errors import UsageError
from streampca._cli.output import STANDARD_STREAM, Write, open_output, printable
from streampca._cli.table_io.formula_escaping import escape_columns, escape_names

Sink = Callable[[pl.DataFrame], object]
_UNSUPPORTED = {".npy", ".npz", ".xlsx", ".xls", ".gz", ".zip", ".json"}


@contextmanager
def open_writer(path: Path, *, as_json: bool) -> Iterator[Sink]:
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED and not (as_json and suffix == ".json"):
        raise UsageError(f"cannot write {suffix}; give a .csv, .tsv, .jsonl or .parquet file")
    with open_output(path) as write:
        if suffix == ".parquet":
            yield from _parquet(write)
        elif as_json or suffix in (".jsonl", ".ndjson"):
            yield lambda frame: write(frame.write_ndjson().encode())
        else:
            is_terminal = path == STANDARD_STREAM and sys.stdout.isatty()
            yield _delimited(write, "\t" if suffix == ".tsv" else ",", is_terminal)


def _delimited(write: Write, separator: str, is_terminal: bool) -> Sink:
    is_first = True

    def append(frame: pl.DataFrame) -> None:
        nonlocal is_first
        frame = escape_columns(pl.DataFrame([_flat(column) for column in frame.get_columns()]))
        if is_first:
            frame.columns = escape_names(frame.columns)
        text = frame.write_csv(separator=separator, include_header=is_first)
        if is_terminal:
            text = "\n".join(printable(line, sys.maxsize) for line in text.split("\n"))
        write(text.encode())
        is_first = False

    return append


def _flat(column: pl.Series) -> pl.Series:
    """A Parquet column of a type that CSV lacks, as text."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_nested():
        as_text: Callable[[object], str] = partial(json.dumps, default=str)
    elif column.dtype in (pl.Binary, pl.Duration):
        as_text = str
    else:
        return column
    cells = [None if cell is None else as_text(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _parquet(write: Write) -> Iterator[Sink]:
    """Polars cannot append to a file, so the parts are kept on disk and joined at the end."""
    with tempfile.TemporaryDirectory(prefix="streampca-") as directory:
        parts: list[Path] = []

        def keep(frame: pl.DataFrame) -> None:
            parts.append(Path(directory, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")

        yield keep
        whole = Path(directory, "whole.parquet")
        pl.scan_parquet(parts, glob=False).sink_parquet(whole)
        with whole.open("rb") as file:
            while data := file.read(1 << 20):
                write(data)
