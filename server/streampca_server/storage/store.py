"""Transactions: consistent reads from any thread, and writes that commit in groups."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import structlog
from sqlalchemy import Connection, Select
from sqlalchemy.exc import DBAPIError

from streampca_server.storage.sqlite import Sqlite

T = TypeVar("T")
_MAX_GROUP = 64

log = structlog.get_logger()


@dataclass(slots=True)
class _Write:
    body: Callable[[Connection], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Store:
    """One thread does all the writing, so writes that wait together share one sync."""

    def __init__(self, database: Sqlite) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._lookups = database.engine.raw_connection()
        self._compiled: dict[Select[*tuple[Any, ...]], tuple[str, list[str]]] = {}
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_forever, name="store-writer")
        self._writer.start()

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._lookups.close()
        self._database.engine.dispose()

    async def look_up(self, query: Select[*tuple[Any, ...]], values: Mapping[str, object]) -> Any:
        """The first row of a point query, or None.

        Every read starts with one, so it runs on the event loop and straight on the driver. That
        is safe because a reader of a WAL database never waits for a writer.
        """
        if query not in self._compiled:
            compiled = query.compile(self._database.engine)
            self._compiled[query] = compiled.string, compiled.positiontup or []
        text, names = self._compiled[query]
        cursor = self._lookups.cursor()
        try:
            cursor.execute(text, [values[name] for name in names])
            return cursor.fetchone()
        except self._database.engine.dialect.loaded_dbapi.Error as failure:
            raise self._explained(failure) from failure
        finally:
            cursor.close()

    async def read(self, body: Callable[[Connection], T]) -> T:
        """Run `body` on a thread, on one consistent view of what has been committed."""

        def run() -> T:
            with self._transaction(write=False) as db:
                return body(db)

        return await asyncio.to_thread(run)

    async def write(self, body: Callable[[Connection], T]) -> T:
        """Run `body` in a transaction, and return once that is synced.

        If it raises, it has changed nothing. It may be run again when another write in its group
        fails, so it must change nothing but the database.
        """
        future: asyncio.Future[T] = self._loop.create_future()
        self._writes.put(_Write(body, future))
        return await future

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with self._database.engine.begin() as db:
                self._database.begin(db, write=write)
                yield db
        except DBAPIError as failure:
            raise self._explained(failure.orig or failure) from failure

    def _explained(self, failure: BaseException) -> BaseException:
        return self._database.explain(failure) or RuntimeError("the store refused a statement")

    def _write_forever(self) -> None:
        while group := self._next_group():
            self._commit(group)
            self._loop.call_soon_threadsafe(_deliver, group)
            del group
            try:
                with self._database.engine.connect() as db:
                    self._database.tidy(db)
            except (DBAPIError, OSError) as failure:
                log.warning("could not tidy the store", cause=str(failure))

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
                with self._transaction(write=True) as db:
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
