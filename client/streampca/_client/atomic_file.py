"""Writing a file so that a failure leaves the previous one as it was."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` if the block succeeds. End that with `sync`."""
    target = path.resolve()
    temporary = target.with_name(f".streampca-{uuid.uuid4().hex}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
        temporary.replace(target)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # It is gone, or could not be created.
            temporary.unlink()


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
