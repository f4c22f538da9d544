"""Tables of results: the input's labels, and then the new columns."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from streampca._cli.atomic_write import Write, open_output
from streampca._cli.errors import UsageError
from streampca._cli.options import STANDARD_STREAM
from streampca._cli.table_io.formula_escaping import escape_columns, escape_names
from streampca._cli.terminal import printable
from streampca._core.extras import needs_extra

with needs_extra("cli"):
    import polars as pl

Sink = Callable[[pl.DataFrame], object]
_UNSUPPORTED = {".npy", ".npz", ".xlsx", ".xls", ".gz", ".zip", ".json"}


@contextmanager
def open_writer(path: Path, *, as_json: bool) -> Iterator[Sink]:
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED and not (as_json and suffix == ".json"):
        raise UsageError(f"cannot write {suffix}; give a .csv, .tsv, .jsonl or .parquet file")
    with open_output(path) as write:
        if suffix == ".parquet":
            with _parquet(write) as sink:
                yield sink
        elif as_json or suffix in (".jsonl", ".ndjson"):
            yield lambda frame: write(frame.write_ndjson().encode())
        else:
            is_shown = path == STANDARD_STREAM and sys.stdout.isatty()
            yield _Delimited(write, "\t" if suffix == ".tsv" else ",", is_shown)


def with_labels(
    names: Sequence[str], labels: Sequence[pl.Series], new: pl.DataFrame
) -> pl.DataFrame:
    """A label whose name is taken gets a suffix."""
    taken, carried = set(new.columns), []
    for name, column in zip(names, labels, strict=True):
        while name in taken:
            name += "_in"
        taken.add(name)
        carried.append(column.alias(name))
    return pl.DataFrame([*carried, *new.fill_nan(None).get_columns()])


class _Delimited:
    def __init__(self, write: Write, separator: str, is_shown: bool) -> None:
        self._write, self._separator, self._is_shown = write, separator, is_shown
        self._is_first = True

    def __call__(self, frame: pl.DataFrame) -> None:
        frame = escape_columns(pl.DataFrame([_flat(column) for column in frame.get_columns()]))
        if self._is_first:
            frame.columns = escape_names(frame.columns)
        text = frame.write_csv(separator=self._separator, include_header=self._is_first)
        if self._is_shown:
            text = "\n".join(printable(line, sys.maxsize) for line in text.split("\n"))
        self._write(text.encode())
        self._is_first = False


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


@contextmanager
def _parquet(write: Write) -> Iterator[Sink]:
    """Polars cannot append to a file, so the parts wait on disk."""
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
