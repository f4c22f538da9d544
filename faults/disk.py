"""A disk that can be filled: a small tmpfs that only this process and its children see.

Mounting takes root. Without it, a limit on file size makes the kernel refuse the writes instead.
"""

import errno
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

_IS_PRIVATE = "_STREAMPCA_FAULTS_PRIVATE_MOUNTS"
_SIZE = "384m"
# Too little for a store, and enough for a server's log.
_FILE_LIMIT = 32 << 10


def make_mounts_private() -> None:
    """Start this program anew in a mount namespace of its own, if it may have one."""
    unshare = ["unshare", "--mount"]
    if _IS_PRIVATE in os.environ or not shutil.which("unshare"):
        return
    if subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
        command = [*unshare, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, {**os.environ, _IS_PRIVATE: "1"})


@dataclass(frozen=True)
class Disk:
    directory: Path
    is_mounted: bool

    @contextmanager
    def full(self, writers: Sequence[int]) -> Iterator[None]:
        if self.is_mounted:
            filler = self.directory / "filler"
            _fill(filler)
            try:
                yield
            finally:
                filler.unlink()
        else:
            usual = resource.getrlimit(resource.RLIMIT_FSIZE)
            _limit(writers, (_FILE_LIMIT, usual[1]))
            try:
                yield
            finally:
                _limit(writers, usual)


@contextmanager
def small_disk() -> Iterator[Disk]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="streampca-disk-")))
        if is_mounted := _IS_PRIVATE in os.environ:
            mount = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", str(directory)]
            subprocess.run(mount, check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", directory], check=True)
        directory.chmod(0o711)  # PostgreSQL may run as another user.
        yield Disk(directory, is_mounted)


def _fill(path: Path) -> None:
    with path.open("wb", buffering=0) as filler:
        try:
            while filler.write(bytes(1 << 20)):
                pass
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _limit(pids: Sequence[int], limits: tuple[int, int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
