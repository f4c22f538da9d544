"""JSON Lines: one object, or one array, to a line."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain
from typing import Any

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.table_io.input_stream import Chunk, InputStream
from streampca._cli.table_io.number_format import NumberFormat, looks_numeric, missing_markers
from streampca._cli.table_io.source import SAMPLE_ROWS, Cells, ParseTask, Source, columns_of
from streampca._core.errors import quote

# Numbers stay as they are written, so that a long ID keeps all its digits.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
Record = dict[str | int, str]


def open_json_lines(stream: InputStream, options: ReadOptions, *, may_ignore_keys: bool) -> Source:
    chunks = stream.chunks(options.encoding, options.footer)
    head = next(chunks, Chunk(b"", 1, 0)).split(options.skip or 0)[1]
    first = [record for _, record in _records(head.split(SAMPLE_ROWS)[0])]
    keys = dict.fromkeys(key for record in first for key in record)
    if not keys:
        raise InputError("found no values in its first lines")
    if all(cell.startswith(("{", "[")) for record in first for cell in record.values()):
        raise InputError(
            "it holds only nested objects or arrays; JSON Lines has one flat row on each line, "
            'as to_json(orient="records", lines=True) writes in pandas'
        )
    is_named = all(isinstance(key, str) for key in keys)

    def parse(chunk: Chunk) -> Cells:
        rows, lines = [], []
        for line, record in _records(chunk):
            if not is_named and record.keys() != keys.keys():
                raise InputError(f"line {line} is not an array of {len(keys):,} values")
            for key in () if may_ignore_keys else record.keys() - keys.keys():
                if looks_numeric(record[key]):
                    raise InputError(
                        f"line {line} has the key {quote(key)}, which the first lines lack; "
                        "give --columns to name those to use"
                    )
            rows.append([record.get(key, "") for key in keys])
            lines.append(line)
        return Cells.from_text(rows, lines, len(keys))

    def parse_tasks(_numeric: Collection[int]) -> Iterator[ParseTask]:
        for chunk in chain([head], chunks):
            yield ParseTask(partial(parse, chunk), stream.fraction_done)

    return Source(
        header=tuple(map(str, keys)) if is_named else None,
        sample=columns_of([[record.get(key, "") for key in keys] for record in first], len(keys)),
        number_format=NumberFormat(missing_markers(options), (options.decimal or ".")[0]),
        parse_tasks=parse_tasks,
    )


def _records(chunk: Chunk) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(chunk.lines(), chunk.first_line):
        if not line.strip():
            continue
        try:
            value = _DECODER.decode(line)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict | list):
            raise InputError(
                f"line {number} is not a JSON object or array: {quote(line)}; "
                "JSON Lines has one whole row on each line"
            )
        pairs: Any = value.items() if isinstance(value, dict) else enumerate(value)
        yield number, {key: _as_text(cell) for key, cell in pairs}


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    return "" if value is None else json.dumps(value)
