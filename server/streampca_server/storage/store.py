"""Transactions: consistent reads from any thread, and writes that commit in groups."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import select

from streampca._core.errors import UnavailableError
from streampca_server import metrics
from streampca_server.storage.database import Database
from streampca_server.storage.schema import store_format
from streampca_server.storage.transaction import Transaction

T = TypeVar("T")
_MAX_GROUP = 64
_READERS = 8
_CHECK = select(store_format).limit(0)


@dataclass(slots=True, eq=False)
class _Write:
    model_id: str | None
    body: Callable[[Transaction], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Store:
    """One thread does all the writing, so writes that wait together share one sync."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        # Small reads have threads of their own, so that they never wait behind arithmetic.
        self._quick_readers = ThreadPoolExecutor(_READERS, "store-reader")
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_forever, name="store-writer")
        self._writer.start()

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._quick_readers.shutdown()
        self._database.close()

    async def quick_read(self, body: Callable[[Transaction], T]) -> T:
        """`read` for a few rows. On SQLite it stays on the event loop: no writer makes it wait."""
        if self._database.is_local:
            return self._database.quick_read(body)
        return await self._loop.run_in_executor(
            self._quick_readers, self._database.quick_read, body
        )

    async def check(self) -> None:
        """Raises if the database does not answer."""
        await self.quick_read(lambda db: db.rows(_CHECK, {}))

    async def read(self, body: Callable[[Transaction], T]) -> T:
        """Run `body` on a thread, on one consistent view of what has been committed."""
        return await asyncio.to_thread(self._read, body)

    async def write(self, model_id: str | None, body: Callable[[Transaction], T]) -> T:
        """Run `body` as the only writer of a model, or of all if None. Returns once synced.

        If it raises, it has changed nothing. It may be run again when another write in its group
        fails, so it must change nothing but the database.
        """
        future: asyncio.Future[T] = self._loop.create_future()
        self._writes.put(_Write(model_id, body, future))
        return await future

    def _read(self, body: Callable[[Transaction], T]) -> T:
        with self._database.reading() as db:
            return body(db)

    def _write_forever(self) -> None:
        while group := self._next_group():
            self._commit(group)
            self._loop.call_soon_threadsafe(_deliver, group)
            del group  # Its matrices must not stay until the next write.
            self._database.maintain()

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
                with (
                    metrics.COMMIT_SECONDS.time(),
                    self._database.writing(_models_of(pending)) as db,
                ):
                    for running in pending:
                        running.result = running.body(db)
                    running = None
                metrics.COMMITTED_WRITES.inc(len(pending))
                return
            except Exception as error:
                # A refusal may rest on an earlier write of the group, so it shares that one's fate.
                if running is None or isinstance(error, UnavailableError):
                    for write in group:
                        write.error = error
                else:
                    running.error = error
                    for later in group[group.index(running) + 1 :]:
                        later.error = None


def _models_of(writes: list[_Write]) -> set[str] | None:
    model_ids = {write.model_id for write in writes}
    return None if None in model_ids else set(filter(None, model_ids))


def _deliver(group: list[_Write]) -> None:
    for write in group:
        if write.future.cancelled():
            continue
        if write.error is None:
            write.future.set_result(write.result)
        else:
            write.future.set_exception(write.error)
