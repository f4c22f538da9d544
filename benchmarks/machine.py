"""The hardware and the system that a run's figures belong to."""

import os
import platform
from pathlib import Path

import psutil


def describe(store: Path) -> dict[str, str]:
    """Return the processor, the memory, the system and the file system that holds `store`."""
    memory = psutil.virtual_memory().total / 2**30
    mounts = [
        disk for disk in psutil.disk_partitions(all=True) if store.is_relative_to(disk.mountpoint)
    ]
    file_system = max(mounts, key=lambda disk: len(disk.mountpoint)).fstype
    return {
        "Hardware": f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB",
        "System": f"{platform.system()}, Python {platform.python_version()}",
        "Store": f"SQLite on {file_system}",
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
