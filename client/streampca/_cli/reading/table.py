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

from streampca._cli.failures import InputError, UsageError
from streampca._cli.options import STANDARD_STREAM, Reading
from streampca._cli.reading.blocks import Block, Converter
from streampca._cli.reading.formats import open_source
from streampca._cli.reading.selection import (
    Selection,
    mention_left_out,
    refuse_nameless_reordering,
    score_columns,
    select,
)
from streampca._cli.reading.source import Piece, Source
from streampca._cli.reading.stream import open_stream
from streampca._cli.reading.suspicions import may_be_transposed, refusing_totals, undeclared_marker
from streampca._cli.terminal import note, progress
from streampca._core.arrays import Array
from streampca._core.columns import Columns, Names

_THREADS = min(os.cpu_count() or 1, 4)
_READ_AHEAD = _THREADS + 1
Parsed = tuple[Block, float | None]


@dataclass(frozen=True, kw_only=True)
class Purpose:
    """What the rows are for.

    `expected` are the columns of the model, if it exists. `gap_advice` is what to say about a
    missing value, or None if those are allowed. `is_prompt` takes a pipe's rows as they come.
    """

    expected: Columns | None
    gap_advice: str | None
    is_learning: bool = False
    is_prompt: bool = False
    is_scores: bool = False
    shows_progress: bool = True


@dataclass(frozen=True)
class Table:
    source: Source
    selection: Selection
    blocks: Iterator[Block]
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
def open_table(path: Path, reading: Reading, purpose: Purpose) -> Iterator[Table]:
    """Errors about the file get its name, also those that come up while the blocks are used."""
    name = "standard input" if path == STANDARD_STREAM else str(path)
    known_names = purpose.expected.names if purpose.expected else ()
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(open_stream(path, is_prompt=purpose.is_prompt))
            source = stack.enter_context(open_source(path, stream, reading, known_names))
            expected = score_columns(source) if purpose.is_scores else purpose.expected
            selection = select(source, reading, expected)
            if purpose.is_learning:
                if expected is None:
                    refuse_nameless_reordering(source, selection)
                mention_left_out(source, selection)
            converter = Converter(source, selection, purpose.gap_advice)
            pieces = source.pieces(set(selection.features))
            if stream.is_live:
                parsed = (_parse(piece, converter) for piece in pieces)
            else:
                pool = ThreadPoolExecutor(_THREADS)
                stack.callback(pool.shutdown, cancel_futures=True)
                parsed = _ahead(pool.submit(_parse, piece, converter) for piece in pieces)
            shows_progress = purpose.shows_progress and not stream.is_live
            advance = stack.enter_context(progress(Path(name).name, is_wanted=shows_progress))

            def blocks() -> Iterator[Block]:
                n_rows = 0
                for block, share_done in parsed:
                    if len(block.rows):
                        if not n_rows:
                            _look_over(block, source, selection, reading, purpose)
                        advance(share_done, n_rows := n_rows + len(block.rows))
                        yield block
                if not n_rows:
                    raise InputError("it has no rows")

            may_have_totals = source.unit == "line" and reading.footer != 0
            is_checked = may_have_totals and purpose.is_learning and not stream.is_live
            checked = blocks()
            if is_checked:
                checked = refusing_totals(checked, has_footer=bool(reading.footer))
            yield Table(source, selection, checked, stream.is_live)
    except UsageError:
        raise
    except (InputError, pl.exceptions.PolarsError) as error:
        # Lines and columns are counted as they are after the swap.
        name += ", transposed" if reading.transpose else ""
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from None


def _parse(piece: Piece, converter: Converter) -> Parsed:
    return converter.convert(piece.parse()), piece.share_done


def _ahead(futures: Iterator[Future[Parsed]]) -> Generator[Parsed, None, None]:
    """The results in order. The first few are started now, before anything is asked for."""
    waiting = deque(islice(futures, _READ_AHEAD))

    def results() -> Generator[Parsed, None, None]:
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(islice(futures, 1))

    return results()


def _look_over(
    first: Block, source: Source, selection: Selection, reading: Reading, purpose: Purpose
) -> None:
    if not reading.na and (doubt := undeclared_marker(first, source, selection.features)):
        if purpose.is_learning:
            raise InputError(doubt)
        note(f"Warning: {doubt}.")
    if purpose.is_learning and not reading.transpose and may_be_transposed(first.rows):
        note("Warning: each row looks like one feature. If it is, give --transpose.")
