"""Transactions: consistent reads from any thread, and writes that commit in groups."""

import asyncio
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from streampca_server.storage.sqlite import Sqlite
from streampca_server.storage.transaction import Transaction

T = TypeVar("T")
_MAX_GROUP = 64


@dataclass(slots=True)
class _Write:
    body: Callable[[Transaction], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Store:
    """One thread does all the writing, so writes that wait together share one sync."""

    def __init__(self, database: Sqlite) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_forever, name="store-writer")
        self._writer.start()

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._database.close()

    async def glance(self, body: Callable[[Transaction], T]) -> T:
        """`read` for a few rows. It stays on the event loop, as no writer makes a reader wait."""
        return self._read(body)

    async def read(self, body: Callable[[Transaction], T]) -> T:
        """Run `body` on a thread, on one consistent view of what has been committed."""
        return await asyncio.to_thread(self._read, body)

    async def write(self, body: Callable[[Transaction], T]) -> T:
        """Run `body` in a transaction, and return once that is synced.

        If it raises, it has changed nothing. It may be run again when another write in its group
        fails, so it must change nothing but the database.
        """
        future: asyncio.Future[T] = self._loop.create_future()
        self._writes.put(_Write(body, future))
        return await future

    def _read(self, body: Callable[[Transaction], T]) -> T:
        with self._database.transaction(write=False) as db:
            return body(db)

    def _write_forever(self) -> None:
        while group := self._next_group():
            self._commit(group)
            self._loop.call_soon_threadsafe(_deliver, group)
            del group  # Its matrices must not stay until the next write.
            self._database.tidy()

    def _next_group(self) -> list[_Write]:
        group: list[_Write] = []
        with suppress(queue.Empty):
            while len(group) < _MAX_GROUP:
                write = self._writes.get(block=not group)
                if write is None:
                    self._writes.put(None)
                    break
                if not write.future.cancelled():
                    group.append(write)
        return group

    def _commit(self, group: list[_Write]) -> None:
        """Commit what can be committed, starting over without each write that fails."""
        while pending := [write for write in group if write.error is None]:
            running: _Write | None = None
            try:
                with self._database.transaction(write=True) as db:
                    for running in pending:
                        running.result = running.body(db)
                    running = None
                return
            except Exception as error:
                # A refusal may rest on an earlier write of the group, so it shares that one's fate.
                for write in group if running is None else [running]:
                    write.error = error


def _deliver(group: list[_Write]) -> None:
    for write in group:
        if write.future.cancelled():
            continue
        if write.error is None:
            write.future.set_result(write.result)
        else:
            write.future.set_exception(write.error)
