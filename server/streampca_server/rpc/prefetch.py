"""Reads ahead of a slow consumer, up to a bound, and hands over all that has gathered."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Generic, Self, TypeVar

T = TypeVar("T")
_MAX_ITEMS = 256
_MAX_BYTES = 4 << 20


class Prefetcher(Generic[T]):
    def __init__(self, source: AsyncIterator[T], size_of: Callable[[T], int]) -> None:
        self._source, self._size_of = source, size_of
        self._items: list[T] = []
        self._bytes = 0
        self._ended = False
        self._failure: Exception | None = None
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> Self:
        self._filler = asyncio.create_task(self._fill())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._filler.cancel()

    async def take(self) -> list[T]:
        """At least one item, or none at the end. The source's error comes after its items."""
        while not self._items and not self._ended:
            self._filled.clear()
            await self._filled.wait()
        if not self._items and self._failure:
            raise self._failure
        items, self._items, self._bytes = self._items, [], 0
        self._emptied.set()
        return items

    async def _fill(self) -> None:
        try:
            async for item in self._source:
                self._items.append(item)
                self._bytes += self._size_of(item)
                self._filled.set()
                if len(self._items) >= _MAX_ITEMS or self._bytes >= _MAX_BYTES:
                    self._emptied.clear()
                    await self._emptied.wait()
        except Exception as failure:
            self._failure = failure
        finally:
            self._ended = True
            self._filled.set()
