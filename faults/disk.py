"""A disk that can be filled: a small tmpfs that only this process and its children see."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from faults.history import CannotRunError

_IS_PRIVATE = "_STREAMPCA_FAULTS_PRIVATE_MOUNTS"
_SIZE = "512m"


def make_mounts_private() -> None:
    """Start this program anew in a mount namespace of its own, if it may have one."""
    if _IS_PRIVATE in os.environ or not shutil.which("unshare"):
        return
    # In a user namespace of their own, other users too may mount, and trace their processes.
    unshare = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] * bool(os.geteuid()))]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
        # No child of this program uses its channels, so gRPC need not prepare for a fork.
        environment = {**os.environ, _IS_PRIVATE: "1", "GRPC_ENABLE_FORK_SUPPORT": "0"}
        os.execvpe("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]], environment)


@contextmanager
def small_disk() -> Iterator[Path]:
    if _IS_PRIVATE not in os.environ:
        raise CannotRunError("a disk to fill needs a mount namespace, and `unshare` got none")
    with TemporaryDirectory(prefix="streampca-disk-") as directory:
        subprocess.run(["mount", "-t", "tmpfs", f"-osize={_SIZE}", "tmpfs", directory], check=True)
        try:
            yield Path(directory)
        finally:
            subprocess.run(["umount", "--lazy", directory], check=True)


@contextmanager
def full(disk: Path) -> Iterator[None]:
    # Filling any other directory would take the machine's own disk.
    assert disk.is_mount()
    filler = disk / "filler"
    try:
        with filler.open("wb", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    try:
        yield
    finally:
        filler.unlink()
