"""Detects a file's format from its first bytes, so that a pipe needs no file name."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from streampca._cli.errors import InputError, UsageError
from streampca._cli.options import STANDARD_STREAM, ReadOptions
from streampca._cli.table_io.delimited_text import open_text
from streampca._cli.table_io.input_stream import InputStream
from streampca._cli.table_io.json_lines import open_json_lines
from streampca._cli.table_io.parquet_npy import open_npy, open_parquet
from streampca._cli.table_io.source import Source

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*("|$)|\[\s*([\[{]|[-\d"][^\n]*\]\s*$|$))', re.M)
_UNSUPPORTED = {
    b"PK\x03\x04": "a workbook or an archive; save the table as CSV, or import it if it is a model",
    b"\xd0\xcf\x11\xe0": "a workbook; save the table as CSV",
    b"\x1f\x8b": "compressed; decompress it, or give it a name that ends in .gz",
    b"\x89PNG": "a picture; see streampca image",
    b"\xff\xd8\xff": "a picture; see streampca image",
}


@contextmanager
def open_source(
    path: Path, stream: InputStream, options: ReadOptions, known_names: Sequence[str]
) -> Iterator[Source]:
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
