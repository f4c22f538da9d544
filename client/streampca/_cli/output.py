"""Where a command's output goes: standard output, a device or a file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from streampca._cli.options import STANDARD_STREAM
from streampca._cli.terminal import write_all
from streampca._client.atomic_file import replacing, sync

Write = Callable[[bytes], object]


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
