"""Reads a file or a pipe as chunks of whole lines of UTF-8."""

import codecs
import gzip
import os
import select
import signal
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from streampca._cli.errors import InputError, UsageError
from streampca._cli.output import STANDARD_STREAM

CHUNK_BYTES = 8 << 20
_MAX_LINE_BYTES = 64 << 20
_POLL_SECONDS = 0.2


class Chunk(NamedTuple):
    data: bytes
    first_line: int
    n_lines: int

    def lines(self) -> list[str]:
        try:
            return self.data.decode().split("\n")[:-1]
        except UnicodeDecodeError as error:
            line = self.first_line + self.data.count(b"\n", 0, error.start)
            raise InputError(
                f"line {line} is not UTF-8 text; name its encoding, as in --encoding cp1252 "
                "or --encoding utf-16"
            ) from None

    def plus(self, following: "Chunk") -> "Chunk":
        return Chunk(self.data + following.data, self.first_line, self.n_lines + following.n_lines)

    def split(self, n_lines: int) -> tuple["Chunk", "Chunk"]:
        n_lines = min(max(n_lines, 0), self.n_lines)
        rest = self.data.split(b"\n", n_lines)[-1]
        return (
            Chunk(self.data[: len(self.data) - len(rest)], self.first_line, n_lines),
            Chunk(rest, self.first_line + n_lines, self.n_lines - n_lines),
        )


class InputStream:
    """If it `is_live`, it returns what has arrived without waiting for a full chunk."""

    def __init__(self, file: BinaryIO, *, is_gzip: bool, is_streaming: bool) -> None:
        status = os.fstat(file.fileno())
        self._file, self._size = file, status.st_size
        self._is_regular = stat.S_ISREG(status.st_mode)
        self._unzipped = gzip.GzipFile(fileobj=file) if is_gzip else None
        self.is_plain_file = self._is_regular and not is_gzip
        self.is_live = is_streaming and not self._is_regular
        self.first_bytes = self._read()

    @property
    def fraction_done(self) -> float | None:
        return self._file.tell() / self._size if self._is_regular and self._size else None

    def blocks(self) -> Iterator[bytes]:
        return chain([self.first_bytes], iter(self._read, b""))

    def chunks(self, encoding: str | None, footer: int | None) -> Iterator[Chunk]:
        blocks = self.blocks() if encoding is None else _as_utf8(self.blocks(), encoding)
        if b"\n" not in self.first_bytes and b"\r" in self.first_bytes[:-2]:
            blocks = (block.replace(b"\r", b"\n") for block in blocks)
        whole, line = _whole_lines(blocks), 1
        for data in _without_last(whole, footer) if footer else whole:
            count = _count_lines(data)
            yield Chunk(data.removeprefix(codecs.BOM_UTF8), line, count)
            line += count

    def _read(self) -> bytes:
        if self._unzipped:
            try:
                return self._unzipped.read(CHUNK_BYTES)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"it cannot be decompressed: {error}") from None
        if self._is_regular:
            # Reading up to a line end avoids copying the chunk to split it there.
            self._file.seek((start := self._file.tell()) + CHUNK_BYTES)
            beyond = self._file.read(1 << 14)
            self._file.seek(start)
            return self._file.read(CHUNK_BYTES + beyond.find(b"\n") + 1)
        parts: list[bytes] = []
        room = CHUNK_BYTES
        while room:
            is_waiting = not (parts and self.is_live)
            if self._should_read(is_waiting):
                if not (part := self._file.read(room)):
                    break
                parts.append(part)
                room -= len(part)
            elif not is_waiting:
                break
        return b"".join(parts)

    def _should_read(self, is_waiting: bool) -> bool:
        if sys.platform == "win32":
            return is_waiting  # There, select takes only sockets.
        # A blocking read would miss a Ctrl-C that came just before it, or to another thread.
        return bool(select.select([self._file], [], [], _POLL_SECONDS if is_waiting else 0)[0])


@contextmanager
def open_stream(path: Path, *, is_streaming: bool) -> Iterator[InputStream]:
    is_stdin = path == STANDARD_STREAM
    if is_stdin and sys.stdin.isatty():
        raise UsageError("name a file, or pipe rows to standard input")
    if sys.platform != "win32":
        # Importing Polars makes Ctrl-C restart a write, which on a stalled pipe never ends.
        signal.siginterrupt(signal.SIGINT, True)
    with open(sys.stdin.fileno() if is_stdin else path, "rb", 0, closefd=not is_stdin) as file:
        yield InputStream(file, is_gzip=path.suffix == ".gz", is_streaming=is_streaming)


def _count_lines(data: bytes) -> int:
    """In a third of the time of `bytes.count`, and without holding the GIL."""
    codes, step = np.frombuffer(data, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(codes[i : i + step] == 10)) for i in range(0, len(codes), step))


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(blocks, encoding))
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} text ({error}); give another --encoding") from None


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        data = rest + block
        end = data.rfind(b"\n") + 1
        rest = data[end:]
        if len(rest) > _MAX_LINE_BYTES:
            raise InputError(f"a line is longer than {_MAX_LINE_BYTES >> 20} MiB; is this a table?")
        if end:
            yield data[:end]
    if rest:
        yield rest + b"\n"


def _without_last(chunks: Iterator[bytes], n_lines: int) -> Iterator[bytes]:
    held = b""
    for data in chunks:
        held += data
        parts = held.rstrip().rsplit(b"\n", n_lines)
        if len(parts) > n_lines:
            yield parts[0] + b"\n"
            held = held[len(parts[0]) + 1 :]
