"""Where a piece of arithmetic runs."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
# Multiply-adds that take about a quarter of a millisecond.
_INLINE_WORK = 4_000_000


async def compute(work: int, function: Callable[[], T]) -> T:
    """Run small work on the event loop, where it costs less than a hop to a thread would."""
    return function() if work <= _INLINE_WORK else await asyncio.to_thread(function)
