"""Group commit: one thread writes, so writes that wait together share one sync."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from streampca._core.errors import UnavailableError
from streampca_server import metrics
from streampca_server.storage.database import Database
from streampca_server.storage.transaction import LockedError, Transaction

T = TypeVar("T")
# No model has this ID. It is for a write that needs no model's lock.
NO_MODEL = ""
_MAX_GROUP = 64


@dataclass(slots=True, eq=False)
class _Write:
    model_id: str | None
    body: Callable[[Transaction], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Writer:
    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._busy_since: float | None = None
        self._db: Transaction | None = None
        self._thread = threading.Thread(target=self._write_forever, name=name, daemon=True)
        self._thread.start()

    def submit(self, model_id: str | None, body: Callable[[Transaction], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self._loop.create_future()
        self._writes.put(_Write(model_id, body, future))
        return future

    def waiting_seconds(self) -> float:
        """How long the work under way has made no progress, or 0 if there is none."""
        since, db = self._busy_since, self._db
        return 0 if since is None else time.monotonic() - max(since, db.ran_at if db else 0)

    def close(self, patience: float) -> None:
        """Finish the writes, unless they are stuck. To abandon one is as safe as to be killed."""
        self._writes.put(None)
        while self._thread.is_alive() and self.waiting_seconds() < patience:
            self._thread.join(0.1)

    def _write_forever(self) -> None:
        while group := self._next_group():
            self._busy_since = time.monotonic()
            self._commit(group)
            self._busy_since, self._db = time.monotonic(), None
            with suppress(RuntimeError):  # The loop is gone if `close` gave up on this group.
                self._loop.call_soon_threadsafe(_deliver, group)
            only_checked = all(write.model_id == NO_MODEL for write in group)
            del group  # Its matrices must not stay until the next write.
            self._database.maintain(is_idle=only_checked)
            self._busy_since = None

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
        """Commit what can be committed, starting over without each write that fails.

        A group of nothing but refusals commits too, so that what they rest on is durable.
        """
        while not all(isinstance(write.error, LockedError) for write in group):
            pending = [write for write in group if write.error is None]
            running: _Write | None = None
            started = time.perf_counter()
            try:
                with self._database.writing(_models_of(pending), wait=False) as self._db:
                    for running in pending:
                        running.result = running.body(self._db)
                    running = None
                if count := sum(bool(write.model_id) for write in pending):
                    metrics.COMMIT_SECONDS.observe(time.perf_counter() - started)
                    metrics.COMMITTED_WRITES.inc(count)
                return
            except LockedError as error:
                for write in group:
                    if error.blocks(write.model_id):
                        write.error = error
            except Exception as error:
                # A refusal may rest on an earlier write of the group, so it shares that one's fate.
                if running is None or isinstance(error, UnavailableError):
                    for write in group:
                        write.error = error
                    return
                running.error = error
                for later in group[group.index(running) + 1 :]:
                    if not isinstance(later.error, LockedError):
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
