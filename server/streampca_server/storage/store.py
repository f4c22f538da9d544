"""Transactions: consistent reads from any thread, durable writes, and a check that both work."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import structlog
from sqlalchemy import bindparam, select

from streampca._core.errors import Error, UnavailableError
from streampca_server.storage.database import Database
from streampca_server.storage.schema import store_format
from streampca_server.storage.transaction import LockedError, Transaction
from streampca_server.storage.writer import NO_MODEL, Writer

T = TypeVar("T")
_READERS = 8
# The store counts as down once it has kept a read or a commit waiting for this long.
_PATIENCE_SECONDS = 5
_IDLE_CHECK_SECONDS = 10
_LOCK_SECONDS = 60
_CHECK = select(store_format).limit(0)
_SHIFT = store_format.update().values(version=store_format.c.version + bindparam("_by"))

log = structlog.get_logger()


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        # Small reads have threads of their own, so that they never wait behind arithmetic.
        self._quick_readers = ThreadPoolExecutor(_READERS, "store-reader")
        self._writer = Writer(database, "store-writer")
        # Takes the writes to models that another server has locked, so that no others wait.
        self._waiting_writer = Writer(database, "store-waiting-writer")
        self._locked: set[str | None] = set()
        self._committed_at = time.monotonic()
        # When the store last failed a write, and what it said, unless one has committed since.
        self._failure: tuple[float, str, str] | None = None

    def close(self) -> None:
        self._writer.close(_PATIENCE_SECONDS)
        self._waiting_writer.close(_PATIENCE_SECONDS)
        self._database.close()
        self._quick_readers.shutdown()

    async def quick_read(self, body: Callable[[Transaction], T]) -> T:
        """`read` for a few rows. On SQLite it stays on the event loop: no writer makes it wait."""
        if self._database.is_local:
            return self._database.quick_read(body)
        return await self._loop.run_in_executor(
            self._quick_readers, self._database.quick_read, body
        )

    async def read_receipt(self, body: Callable[[Transaction], T]) -> T:
        """`quick_read` for an acknowledgement: what `body` finds is as durable as a new write."""
        found = await self.quick_read(body)
        if not found or self._database.is_local:
            return found
        # Read again, since a promotion may have lost it by the time that this commits.
        return await self.write(NO_MODEL, body)

    async def read(self, body: Callable[[Transaction], T]) -> T:
        """Run `body` on a thread, on one consistent view of what has been committed."""
        return await asyncio.to_thread(self._read, body)

    async def write(self, model_id: str | None, body: Callable[[Transaction], T]) -> T:
        """Run `body` as the only writer of a model, or of all if None. Returns once synced.

        If it raises, it has changed nothing. It may be run again when another write in its group
        fails, so it must change nothing but the database.
        """
        try:
            result = await self._commit(model_id, body)
        except Error as error:
            if error.reason in ("STORE_FULL", "STORE_UNAVAILABLE"):
                self._failure = time.monotonic(), error.reason, str(error)
            raise
        self._committed_at, self._failure = time.monotonic(), None
        return result

    async def check(self) -> None:
        """Raises if the database does not answer, or cannot commit."""
        await _in_time(self.quick_read(lambda db: db.rows(_CHECK, {})), "it does not answer")
        now, stuck = time.monotonic(), "it is not committing"
        waited = max(self._writer.waiting_seconds(), self._waiting_writer.waiting_seconds())
        if waited > _PATIENCE_SECONDS:
            raise UnavailableError(stuck)
        if self._failure:
            failed_at, reason, message = self._failure
            # A disk too full for a batch may still have room for the commit below.
            if reason == "STORE_FULL" and now - failed_at < _PATIENCE_SECONDS:
                raise UnavailableError(message)
            await _in_time(self.write(NO_MODEL, _rewrite_a_row), stuck)
        elif now - self._committed_at > _IDLE_CHECK_SECONDS and not self._writer.waiting_seconds():
            # This takes the locks and waits for the standbys. Without standbys it syncs nothing.
            await _in_time(self.write(NO_MODEL, lambda _: None), stuck)

    def _read(self, body: Callable[[Transaction], T]) -> T:
        with self._database.reading() as db:
            return body(db)

    async def _wait_for_lock(self, model_id: str | None, body: Callable[[Transaction], T]) -> T:
        """Each try waits briefly, so that one model cannot hold up the others that are locked."""
        started, must_warn = time.monotonic(), model_id not in self._locked
        self._locked.add(model_id)
        try:
            while (waited := time.monotonic() - started) < _LOCK_SECONDS:
                if must_warn and waited > _PATIENCE_SECONDS:
                    log.warning("a write is waiting for another server's lock", model_id=model_id)
                    must_warn = False
                if model_id is None:
                    # Every server's writes queue behind a request for the whole store.
                    await asyncio.sleep(1)
                with suppress(LockedError):
                    return await self._waiting_writer.submit(model_id, body)
        finally:
            self._locked.discard(model_id)
        raise UnavailableError(
            f"another server has held a lock for {_LOCK_SECONDS} s, and may be frozen",
            "STORE_UNAVAILABLE",
        )

    async def _commit(self, model_id: str | None, body: Callable[[Transaction], T]) -> T:
        if model_id not in self._locked:
            with suppress(LockedError):
                return await self._writer.submit(model_id, body)
        return await self._wait_for_lock(model_id, body)


async def _in_time(work: Awaitable[object], problem: str) -> None:
    try:
        await asyncio.wait_for(work, _PATIENCE_SECONDS)
    except TimeoutError:
        raise UnavailableError(problem) from None


def _rewrite_a_row(db: Transaction) -> None:
    """SQLite would skip an update that changes nothing."""
    for by in (1, -1):
        db.run(_SHIFT, {"_by": by})
