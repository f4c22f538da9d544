"""Writes an output file atomically, so that a failure leaves the previous file as it was."""

import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from streampca._cli.options import STANDARD_STREAM
from streampca._cli.terminal import write_all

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
        target = path.resolve()
        temporary = target.with_name(f".streampca-{uuid.uuid4().hex}")
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file.write
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        except OSError as error:
            if error.filename == str(temporary):
                error.filename = str(path)
            raise
        finally:
            with suppress(OSError):  # It is gone, or could not be created.
                temporary.unlink()
