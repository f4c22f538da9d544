"""Reads ahead of a slow consumer, up to a bound, and hands over all that has gathered."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import TypeVar

T = TypeVar("T")
_MAX_ITEMS = 256
_MAX_BYTES = 4 << 20


async def prefetch(
    source: AsyncIterator[T], size_of: Callable[[T], int]
) -> AsyncGenerator[list[T]]:
    """Each list has at least one item. The source's error comes after its items."""
    items: list[T] = []
    filled, emptied = asyncio.Event(), asyncio.Event()

    async def fill() -> None:
        nbytes = 0
        async for item in source:
            nbytes = size_of(item) + (nbytes if items else 0)
            items.append(item)
            filled.set()
            if len(items) >= _MAX_ITEMS or nbytes >= _MAX_BYTES:
                emptied.clear()
                await emptied.wait()

    filler = asyncio.create_task(fill())
    filler.add_done_callback(lambda _: filled.set())
    try:
        while items or not filler.done():
            await filled.wait()
            filled.clear()
            if items:
                taken, items = items, []
                emptied.set()
                yield taken
        filler.result()
    finally:
        filler.cancel()
