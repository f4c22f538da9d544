"""Delimited and whitespace-separated text."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain

import numpy as np
import polars as pl

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.output import note
from streampca._cli.table_io.delimiters import SPACE, TextRow, choose_delimiter, split
from streampca._cli.table_io.formula_escaping import unescape_columns, unescape_names
from streampca._cli.table_io.header_detection import Layout, LayoutDetector, NoTableError
from streampca._cli.table_io.input_stream import CHUNK_BYTES, Chunk, InputStream
from streampca._cli.table_io.number_format import detect_number_format, looks_numeric
from streampca._cli.table_io.source import SAMPLE_ROWS, Cells, ParseTask, Source, columns_of
from streampca._client.results.display import counted
from streampca._core.errors import quote

_SAMPLE_BYTES = 1 << 17
_MIN_LINES = 25
_MAX_TRANSPOSED_BYTES = 32 << 20


def open_text(stream: InputStream, options: ReadOptions, known_names: Sequence[str]) -> Source:
    chunks = stream.chunks(options.encoding, options.footer)
    if options.transpose:
        chunks = iter([_transposed(chunks, options)])
    skip = 0 if options.transpose else options.skip or 0
    head, is_all = Chunk(b"", 1, 0), False
    while True:
        is_all = (chunk := next(chunks, None)) is None
        head = head.plus(chunk) if chunk else head
        head = head.split(skip + 1 - head.first_line)[1]
        if not (is_all or stream.is_live or head.n_lines >= _MIN_LINES):
            continue
        n_lines = head.data.count(b"\n", 0, _SAMPLE_BYTES)
        lines = head.split(min(max(n_lines, _MIN_LINES), SAMPLE_ROWS))[0].lines()
        delimiter = choose_delimiter(lines, options)
        rows = list(split(lines, head.first_line, delimiter))
        try:
            layout = LayoutDetector(rows, delimiter, options).find(known_names)
            break
        except NoTableError:
            # On a live pipe, the header may come long before the first row.
            if is_all or not stream.is_live or head.n_lines >= SAMPLE_ROWS:
                raise
    _note_skipped(rows, layout)
    body = [row for row in rows if row.line >= layout.first_line]
    sample = columns_of([row.cells for row in body if len(row.cells) == layout.width], layout.width)
    number_format = detect_number_format(sample, delimiter, options)
    parser = _ChunkParser(delimiter, layout, sample, number_format.markers)
    rest = chain([head.split(layout.first_line - head.first_line)[1]], chunks)

    def parse_tasks(numeric: Collection[int]) -> Iterator[ParseTask]:
        # Polars would accept either mark as the decimal one, so it parses only decimal points.
        floats = numeric if number_format.decimal == "." else ()
        for chunk in _whole_rows(rest, delimiter):
            yield ParseTask(partial(parser.parse, chunk, floats), stream.fraction_done)

    header = layout.header and tuple(unescape_names(list(layout.header)))
    return Source(header, sample, number_format, parse_tasks)


class _ChunkParser:
    """Uses Polars where every line of a chunk is one full row, and otherwise the csv module."""

    def __init__(
        self, delimiter: str, layout: Layout, sample: list[list[str]], markers: frozenset[str]
    ) -> None:
        self._delimiter, self._width, self._markers = delimiter, layout.width, markers
        self._sample = sample
        self._header = layout.header_row.filled if layout.header_row else None
        # These may mean a comment, a rule or a repeated header, which Polars would read as a row.
        self._other_line_signs = [b"#", b"---", *map(str.encode, (self._header or [])[-1:])]
        names = layout.header or [""] * layout.width
        used = [index for index, name in enumerate(names) if name or any(sample[index])]
        self._used_width = max(used, default=0) + 1
        seen = Counter(cell for column in sample for cell in column if cell.lower() in markers)
        self._usual_marker = max(filter(None, seen), key=seen.__getitem__, default=None)

    def parse(self, chunk: Chunk, floats: Collection[int]) -> Cells:
        frame = self._read(chunk, floats) if floats else None
        if frame is None and not any(sign in chunk.data for sign in self._other_line_signs):
            frame = self._read(chunk, ())
        if frame is None:
            frame, lines = self._read_by_line(chunk)
        else:
            lines = chunk.first_line + np.arange(chunk.n_lines)
        return Cells(unescape_columns(frame) if b"'" in chunk.data else frame, lines)

    def _read(self, chunk: Chunk, floats: Collection[int]) -> pl.DataFrame | None:
        data, separator = chunk.data, self._delimiter.encode()
        if self._delimiter == SPACE:
            if b'"' in data:
                return None
            data = b"\n".join(separator.join(line.split()) for line in data.split(b"\n"))
        marker = self._usual_marker
        schema = {str(c): pl.Float64 if c in floats else pl.String for c in range(self._width)}
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self._delimiter,
                schema=schema,
                null_values={str(column): marker for column in floats} if marker else None,
            )
            if frame.height != chunk.n_lines:
                return None
            if not frame.to_series(-1).has_nulls():
                return frame
            # Polars fills a short line with nulls, and keeps an empty one.
            is_full = data.count(separator) == frame.height * (self._width - 1)
            if is_full and not frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
                return frame
        return None

    def _read_by_line(self, chunk: Chunk) -> Cells:
        rows, lines, width = [], [], self._width
        for row in split(chunk.lines(), chunk.first_line, self._delimiter):
            if self._is_comment(row) or self._is_header_again(row):
                continue
            if len(row.cells) < self._used_width or "".join(row.cells[width:]).strip():
                raise self._ragged(row)
            rows.append(row.cells[:width] + [""] * (width - len(row.cells)))
            lines.append(row.line)
        return Cells.from_text(rows, lines, width)

    def _is_comment(self, row: TextRow) -> bool:
        if not row.cells[0].startswith("#") or row.cells[0].lower() in self._markers:
            return False
        is_row = len(row.cells) == self._width and row.n_numbers
        # Polars would read this line as a labelled row, and the two parsers must agree.
        if is_row and 0 not in self._numeric and self._fills_numeric_columns(row):
            return False
        return (
            row.cells[0] == "#" or row.cells[0].startswith("# ") or not (is_row or self._width == 1)
        )

    @cached_property
    def _numeric(self) -> list[int]:
        counts = [sum(map(self._is_value, cells)) for cells in self._sample]
        return [c for c, count in enumerate(counts) if 2 * count > len(self._sample[c])]

    def _fills_numeric_columns(self, row: TextRow) -> bool:
        return all(self._is_value(row.cells[column].strip()) for column in self._numeric)

    def _is_value(self, cell: str) -> bool:
        return looks_numeric(cell) or cell.lower() in self._markers

    def _is_header_again(self, row: TextRow) -> bool:
        return bool(self._header) and [c.lstrip("\ufeff") for c in row.filled] == self._header

    def _ragged(self, row: TextRow) -> InputError:
        return InputError(
            f"line {row.line} has {counted(len(row.cells), 'cell')}, where the table has "
            f"{self._width:,}: {quote(self._delimiter.join(row.cells))}; correct it, or give "
            "--skip N or --footer N for lines above or below the table"
        )


def _note_skipped(rows: Sequence[TextRow], layout: Layout) -> None:
    above = [row for row in rows if row.line < layout.first_line and row is not layout.header_row]
    if above:
        note(
            f"Passed over {counted(len(above), 'line')} above the rows, from line "
            f"{above[0].line}: {quote(' '.join(above[0].filled))}"
        )


def _whole_rows(chunks: Iterator[Chunk], delimiter: str) -> Iterator[Chunk]:
    """Join chunks that were cut in the middle of a quoted cell."""
    for chunk in chunks:
        while b'"' in chunk.data and chunk.data.count(b'"') % 2:
            # An extra line becomes a row of its own unless a quote is still open.
            *_, last = split([*chunk.lines(), "extra"], chunk.first_line, delimiter)
            if last.line == chunk.first_line + chunk.n_lines:
                break
            following = next(chunks, None)
            if following is None or len(chunk.data) > 4 * CHUNK_BYTES:
                raise InputError(f"line {last.line} opens a quote that is never closed")
            chunk = chunk.plus(following)
        if chunk.n_lines:
            yield chunk


def _transposed(chunks: Iterator[Chunk], options: ReadOptions) -> Chunk:
    skip = options.skip or 0
    lines, size = [], 0
    for chunk in chunks:
        if (size := size + len(chunk.data)) > _MAX_TRANSPOSED_BYTES:
            raise InputError(
                f"text of over {_MAX_TRANSPOSED_BYTES >> 20} MiB cannot be turned in memory; "
                "give a .npy file, or one with a row on each line"
            )
        lines += chunk.lines()
    del lines[:skip]
    delimiter = choose_delimiter(lines, options)
    rows = list(split(lines, skip + 1, delimiter))
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            raise InputError(
                f"lines {rows[0].line} and {row.line} have different numbers of cells, so it "
                "cannot be transposed; give --skip N or --footer N for lines around the table"
            )
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows(zip(*(row.cells for row in rows), strict=True))
    data = text.getvalue().encode()
    return Chunk(data, 1, data.count(b"\n"))
