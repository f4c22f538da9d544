"""How much memory a server process may use, and its shares."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from streampca._core import cgroups
from streampca_server.settings import Settings

_USABLE_FRACTION = 0.7
_LARGEST_DEFAULT_SHARE = 1 << 30


@dataclass(frozen=True, slots=True)
class Budget:
    """In bytes."""

    total: int
    cache: int
    in_flight: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        total = settings.max_memory or int(_USABLE_FRACTION * available() / settings.workers)
        # The other half is for the program itself, and for decompositions.
        share = min(total // 4, _LARGEST_DEFAULT_SHARE)
        return cls(
            total,
            share if settings.cache_size is None else settings.cache_size,
            share if settings.max_in_flight is None else settings.max_in_flight,
        )


def available(root: Path = Path("/")) -> int:
    """The machine's memory, or the limit of the container or service that this process is in."""
    limits = [psutil.virtual_memory().total]
    for directory in cgroups.directories("memory", root):
        for name in "memory.max", "memory.limit_in_bytes":
            with suppress(OSError, ValueError):  # A group without a limit has no file, or "max".
                limits.append(int((directory / name).read_text()))
    return min(limits)
