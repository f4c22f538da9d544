"""A file of any format as blocks of rows, in bounded memory."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from streampca._cli.errors import InputError, UsageError
from streampca._cli.options import STANDARD_STREAM, ReadOptions
from streampca._cli.table_io.column_selection import (
    Selection,
    note_left_out,
    refuse_nameless_reordering,
    score_columns,
    select,
)
from streampca._cli.table_io.float_conversion import FloatConverter, RowBlock
from streampca._cli.table_io.format_detection import open_source
from streampca._cli.table_io.input_stream import open_stream
from streampca._cli.table_io.sanity_checks import (
    may_be_transposed,
    refusing_totals,
    undeclared_marker,
)
from streampca._cli.table_io.source import ParseTask, Source
from streampca._cli.terminal import note, progress
from streampca._core.arrays import Array
from streampca._core.columns import Columns, Names

_THREADS = min(os.cpu_count() or 1, 4)
_READ_AHEAD = _THREADS + 1
Parsed = tuple[RowBlock, float | None]


@dataclass(frozen=True, kw_only=True)
class Purpose:
    """What the rows are for.

    `expected` are the columns of the model, if it exists. `gap_advice` is what to say about a
    missing value, or None if those are allowed. `is_streaming` takes a pipe's rows as they come.
    """

    expected: Columns | None
    gap_advice: str | None
    is_learning: bool = False
    is_streaming: bool = False
    is_scores: bool = False
    shows_progress: bool = True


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

    @property
    def label_names(self) -> list[str]:
        return [self.source.name(column) for column in self.selection.labels]


@contextmanager
def open_table(path: Path, options: ReadOptions, purpose: Purpose) -> Iterator[InputTable]:
    """Errors about the file get its name, also those that come up while the blocks are used."""
    name = "standard input" if path == STANDARD_STREAM else str(path)
    known_names = purpose.expected.names if purpose.expected else ()
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(open_stream(path, is_streaming=purpose.is_streaming))
            source = stack.enter_context(open_source(path, stream, options, known_names))
            expected = score_columns(source) if purpose.is_scores else purpose.expected
            selection = select(source, options, expected)
            if purpose.is_learning:
                if expected is None:
                    refuse_nameless_reordering(source, selection)
                note_left_out(source, selection)
            converter = FloatConverter(source, selection, purpose.gap_advice)
            parse_tasks = source.parse_tasks(set(selection.features))
            if stream.is_live:
                parsed = (_parse(task, converter) for task in parse_tasks)
            else:
                pool = ThreadPoolExecutor(_THREADS)
                stack.callback(pool.shutdown, cancel_futures=True)
                parsed = _read_ahead(pool.submit(_parse, task, converter) for task in parse_tasks)
            shows_progress = purpose.shows_progress and not stream.is_live
            advance = stack.enter_context(progress(Path(name).name, is_wanted=shows_progress))

            def blocks() -> Iterator[RowBlock]:
                n_rows = 0
                for block, fraction_done in parsed:
                    if len(block.rows):
                        if not n_rows:
                            _check_first_block(block, source, selection, options, purpose)
                        advance(fraction_done, n_rows := n_rows + len(block.rows))
                        yield block
                if not n_rows:
                    raise InputError("it has no rows")

            may_have_totals = source.unit == "line" and options.footer != 0
            is_checked = may_have_totals and purpose.is_learning and not stream.is_live
            checked = blocks()
            if is_checked:
                checked = refusing_totals(checked, has_footer=bool(options.footer))
            yield InputTable(source, selection, checked, stream.is_live)
    except UsageError:
        raise
    except (InputError, pl.exceptions.PolarsError) as error:
        # Lines and columns are counted as they are after the swap.
        name += ", transposed" if options.transpose else ""
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from None


def _parse(task: ParseTask, converter: FloatConverter) -> Parsed:
    return converter.convert(task.parse()), task.fraction_done


def _read_ahead(futures: Iterator[Future[Parsed]]) -> Generator[Parsed, None, None]:
    """The results in order. The first few are started now, before anything is asked for."""
    waiting = deque(islice(futures, _READ_AHEAD))

    def results() -> Generator[Parsed, None, None]:
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(islice(futures, 1))

    return results()


def _check_first_block(
    first: RowBlock, source: Source, selection: Selection, options: ReadOptions, purpose: Purpose
) -> None:
    if not options.na and (finding := undeclared_marker(first, source, selection.features)):
        if purpose.is_learning:
            raise InputError(finding)
        note(f"Warning: {finding}.")
    if purpose.is_learning and not options.transpose and may_be_transposed(first.rows):
        note("Warning: each row looks like one feature. If it is, give --transpose.")
