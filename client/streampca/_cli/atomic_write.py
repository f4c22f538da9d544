"""Output that is whole or absent."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from streampca._cli.options import STANDARD_STREAM
from streampca._cli.terminal import emit, send

Write = Callable[[bytes], object]


@contextmanager
def open_output(path: Path) -> Iterator[Write]:
    """A file takes its name only if the block ends well. A pipe or a device is written as it is."""
    if path == STANDARD_STREAM:
        yield emit
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield partial(send, device)
    else:
        with _draft_of(path) as draft, draft.open("wb") as file:
            yield file.write
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    target = path.resolve()
    draft = target.with_name(f".streampca-{uuid.uuid4().hex}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        error.filename = str(path)
        raise
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
