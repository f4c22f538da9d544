"""At most one piece of slow work for each key at a time, shared by all who wait for it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from streampca._core.errors import Error

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
# Within the work: whether anybody still waits for it.
is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)


class SingleFlight(Generic[K, T]):
    def __init__(self, work: Callable[[K], Coroutine[Any, Any, T | None]]) -> None:
        self._work = work
        self._tasks: dict[K, asyncio.Task[T | None]] = {}
        self._waiters: Counter[K] = Counter()

    def start(self, key: K) -> asyncio.Task[T | None]:
        task = self._tasks.get(key)
        if task is None or task.done():
            task = self._tasks[key] = asyncio.create_task(self._run(key))
            task.add_done_callback(lambda done: self._forget(key, done))
        return task

    async def join(self, key: K) -> T | None:
        """Wait for the work. Once under way it outlasts its waiters, so a retry finds it done."""
        self._waiters[key] += 1
        try:
            return await asyncio.shield(self.start(key))
        finally:
            self._waiters[key] -= 1
            if not self._waiters[key]:
                del self._waiters[key]

    async def join_until(self, key: K, is_fresh: Callable[[T], bool]) -> T:
        """Work that began before this call may hold an older revision, or fail for its sake."""
        while True:
            began_earlier = key in self._tasks and not self._tasks[key].done()
            try:
                result = await self.join(key)
            except Error:
                if began_earlier:
                    continue
                raise
            if result is not None and is_fresh(result):
                return result

    async def _run(self, key: K) -> T | None:
        is_wanted.set(lambda: key in self._waiters)
        return await self._work(key)

    def _forget(self, key: K, task: asyncio.Task[T | None]) -> None:
        if self._tasks.get(key) is task:
            del self._tasks[key]
        if not task.cancelled():
            task.exception()  # The waiters report it; this keeps asyncio from logging it again.
