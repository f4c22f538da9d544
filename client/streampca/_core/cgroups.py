"""What a container or a service may use, by versions 2 and 1 of Linux's control groups."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def directories(controller: str, root: Path) -> list[Path]:
    """Of this process's control group and those above it. Any of them may set a limit."""
    found: list[Path] = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                # Controllers that are mounted together usually have a link each as well.
                mounts = {controllers, controller} if controllers else {""}
                groups = (group := Path(path.lstrip("/"))), *group.parents
                found += [root / "sys/fs/cgroup" / m / g for m in mounts for g in groups]
    return found


def cpu_count(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or its CPU quota, rounded up, if that is less."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min([cores, *_quotas(root)])


@cache
def _quotas(root: Path) -> list[int]:
    quotas = []
    for directory in directories("cpu", root):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # Without a quota: no file, "max" or -1.
                text = " ".join((directory / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas
