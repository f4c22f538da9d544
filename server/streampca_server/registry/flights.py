"""At most one piece of slow work for each model at a time, shared by all who wait for it."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Flights(Generic[T]):
    def __init__(self, work: Callable[[str], Coroutine[Any, Any, T]]) -> None:
        self._work = work
        self._tasks: dict[str, asyncio.Task[T]] = {}

    def start(self, model_id: str) -> asyncio.Task[T]:
        task = self._tasks.get(model_id)
        if task is None or task.done():
            task = self._tasks[model_id] = asyncio.create_task(self._work(model_id))
            task.add_done_callback(lambda done: self._forget(model_id, done))
        return task

    def is_under_way(self, model_id: str) -> bool:
        return model_id in self._tasks and not self._tasks[model_id].done()

    async def join(self, model_id: str) -> T:
        """Wait for the work. It goes on if the waiter leaves, so that a retry finds it done."""
        return await asyncio.shield(self.start(model_id))

    def _forget(self, model_id: str, task: asyncio.Task[T]) -> None:
        if self._tasks.get(model_id) is task:
            del self._tasks[model_id]
        if not task.cancelled():
            task.exception()  # The waiters report it; this keeps asyncio from logging it again.
