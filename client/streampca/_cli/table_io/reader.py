"""Reads a file of any format as blocks of rows, in bounded memory."""

import re
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from streampca._cli.errors import InputError, UsageError
from streampca._cli.options import ReadOptions
from streampca._cli.output import STANDARD_STREAM, progress
from streampca._cli.table_io.column_selection import Selection, score_columns, select
from streampca._cli.table_io.delimited_text import open_text
from streampca._cli.table_io.float_conversion import FloatConverter, RowBlock
from streampca._cli.table_io.input_stream import InputStream, open_stream
from streampca._cli.table_io.json_lines import open_json_lines
from streampca._cli.table_io.parquet_npy import open_npy, open_parquet
from streampca._cli.table_io.sanity_checks import check_first_block, check_for_totals
from streampca._cli.table_io.source import ParseTask, Source
from streampca._client.results.model import Model, ModelInfo, input_columns
from streampca._core.arrays import Array
from streampca._core.cgroups import cpu_count
from streampca._core.columns import Names

_THREADS = min(cpu_count(), 4)
_READ_AHEAD = _THREADS + 1
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*("|$)|\[\s*([\[{]|[-\d"][^\n]*\]\s*$|$))', re.M)
_UNSUPPORTED = {
    b"PK\x03\x04": "a workbook or an archive; save the table as CSV, or import it if it is a model",
    b"\xd0\xcf\x11\xe0": "a workbook; save the table as CSV",
    b"\x1f\x8b": "compressed; decompress it, or give it a name that ends in .gz",
    b"\x89PNG": "a picture; see streampca image",
    b"\xff\xd8\xff": "a picture; see streampca image",
}
Parsed = tuple[RowBlock, float | None]


@dataclass(frozen=True)
class InputTable:
    source: Source
    selection: Selection
    blocks: Iterator[RowBlock]
    is_live: bool

    def rows(self) -> Iterator[Array]:
        return (block.rows for block in self.blocks)

    @property
    def feature_names(self) -> Names:
        names = tuple(self.source.name(column) for column in self.selection.features)
        return names if self.source.header else ()


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    model: Model | ModelInfo | None,
    *,
    missing: str | None = None,
    learn: bool = False,
    follow: bool = False,
    to_stdout: bool = False,
    is_scores: bool = False,
) -> Iterator[InputTable]:
    """Rows for `model`, or for a new one. Errors raised inside the block get the file's name.

    `missing` overrides the model's policy, and `learn` makes the checks stricter. With `follow`,
    or when the results go `to_stdout`, a pipe's rows are taken as they arrive.
    """
    name = "standard input" if path == STANDARD_STREAM else str(path)
    expected = input_columns(model) if model and not is_scores else None
    known_names = expected.names if expected else ()
    # A progress bar would garble rows on the terminal, even those of a later command in a pipe.
    may_garble = to_stdout and (sys.stdout.isatty() or not sys.stdout.seekable())
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(open_stream(path, is_streaming=follow or to_stdout))
            source = stack.enter_context(_open_source(path, stream, options, known_names))
            expected = score_columns(source) if is_scores else expected
            selection = select(source, options, expected, learn=learn)
            converter = FloatConverter(source, selection, _gap_advice(model, missing))

            def parse(task: ParseTask) -> Parsed:
                return converter.convert(task.parse()), task.fraction_done

            tasks = source.parse_tasks(set(selection.features))
            if stream.is_live:
                parsed: Iterator[Parsed] = map(parse, tasks)
            else:
                pool = ThreadPoolExecutor(_THREADS)
                stack.callback(pool.shutdown, cancel_futures=True)
                parsed = _read_ahead(pool.submit(parse, task) for task in tasks)
            shows_progress = not (may_garble or stream.is_live)
            advance = stack.enter_context(progress(Path(name).name, is_wanted=shows_progress))

            def read_blocks() -> Iterator[RowBlock]:
                n_rows = 0
                for block, fraction_done in parsed:
                    if len(block.rows):
                        if not n_rows:
                            check_first_block(block, source, selection.features, options, learn)
                        advance(fraction_done, n_rows := n_rows + len(block.rows))
                        yield block
                if not n_rows:
                    raise InputError("it has no rows")

            blocks = read_blocks()
            if learn and source.unit == "line" and options.footer != 0 and not stream.is_live:
                blocks = check_for_totals(blocks, has_footer=bool(options.footer))
            yield InputTable(source, selection, blocks, stream.is_live)
    except UsageError:
        raise
    except (InputError, pl.exceptions.PolarsError) as error:
        # Lines and columns are counted as they are after transposing.
        name += ", transposed" if options.transpose else ""
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from None


@contextmanager
def _open_source(
    path: Path, stream: InputStream, options: ReadOptions, known_names: Sequence[str]
) -> Iterator[Source]:
    """Detects the format from the first bytes, so that a pipe needs no file name."""
    first_bytes = stream.first_bytes
    if not first_bytes:
        raise InputError("it is empty")
    for magic, what in _UNSUPPORTED.items():
        if first_bytes.startswith(magic):
            raise InputError(f"it is {what}")
    is_parquet = first_bytes.startswith(b"PAR1\x15") or path.suffix == ".parquet"
    is_json = path.suffix in (".jsonl", ".ndjson") or _JSON.match(first_bytes)
    if options.transpose and (is_parquet or is_json):
        raise UsageError("--transpose is for delimited text and .npy")
    if is_parquet or first_bytes.startswith(b"\x93NUMPY"):
        open_binary = open_parquet if is_parquet else open_npy
        if stream.is_plain_file and path != STANDARD_STREAM:
            yield open_binary(path, options)
        else:
            # Windows can neither open a NamedTemporaryFile twice nor delete a file that is mapped.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
                with (copy := Path(directory, "input")).open("wb") as file:
                    file.writelines(stream.blocks())
                yield open_binary(copy, options)
    elif is_json:
        yield open_json_lines(stream, options, may_ignore_keys=bool(known_names or options.columns))
    else:
        yield open_text(stream, options, known_names)


def _gap_advice(model: Model | ModelInfo | None, missing: str | None) -> str | None:
    if (missing or (model and model.options.missing)) in ("skip", "impute"):
        return None
    if model:
        return "fill it in, or use a model fitted with --missing skip or --missing impute"
    return "give --missing skip to leave such rows out, or --missing impute to estimate the values"


def _read_ahead(futures: Iterator[Future[Parsed]]) -> Iterator[Parsed]:
    """The results in order. The first few are started now, before anything is asked for."""
    waiting = deque(islice(futures, _READ_AHEAD))

    def results() -> Iterator[Parsed]:
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(islice(futures, 1))

    return results()
