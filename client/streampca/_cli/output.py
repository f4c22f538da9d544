"""Results go to standard output or a file, and messages to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from streampca._cli.errors import Exit
from streampca._client.atomic_file import replacing, sync

STANDARD_STREAM = Path("-")
Write = Callable[[bytes], object]
_MAX_LINE_LENGTH = 2000


def printable(text: str, length: int = _MAX_LINE_LENGTH) -> str:
    from streampca._client.results import display

    return display.printable(text, length)


def note(message: str) -> None:
    # A message that cannot be shown is no reason to give up the work, or to change its exit code.
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)


def echo(text: str) -> None:
    write_all(sys.stdout.buffer, f"{text}\n".encode())


@contextmanager
def open_output(path: Path) -> Iterator[Write]:
    """A file is replaced only if the block succeeds. A pipe or a device is written directly."""
    if path == STANDARD_STREAM:
        yield partial(write_all, sys.stdout.buffer)
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield partial(write_all, device)
    else:
        with replacing(path) as file:
            yield file.write
            sync(file)


def write_all(stream: BinaryIO, data: bytes) -> None:
    try:
        rest = memoryview(data)
        while rest:  # Under PYTHONUNBUFFERED, a write may take only a part.
            rest = rest[stream.write(rest) :]
        stream.flush()
    except BrokenPipeError:
        sys.exit(Exit.BROKEN_PIPE)  # The reader has closed the pipe, as `head` does.


@contextmanager
def progress(title: str, *, is_wanted: bool) -> Iterator[Callable[[float | None, int], None]]:
    """Yields a function of the fraction done, if that is known, and the rows so far."""
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda _share, _rows: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[rows]:,} rows"),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(title), total=None, rows=0)
        yield lambda share, rows: bar.update(
            task, total=None if share is None else 1, completed=share, rows=rows
        )
