"""Checkpoints, and clearing what has been deleted out of the SQLite store's files.

SQLite before 3.51.3 can lose commits if a writer resets the WAL just as a checkpoint begins: its
WAL-reset bug. So a checkpoint runs only while a second connection holds the write lock. The modes
FULL, RESTART and TRUNCATE are no substitute, since they go on without that lock if it is busy. The
checkpoint on closing is safe, as SQLite runs it only under an exclusive lock on the database.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from streampca_server.storage.sqlite_file import STAMP, wal_of
from streampca_server.storage.sqlite_pages import zero_unallocated

WAL_BYTES = 4 << 20
# A WAL's header and one page.
_EMPTY_WAL_BYTES = 17 << 10
_VACUUM_PAGES = 512
# How long after one cleaning the next may come: if a model has been deleted, and in any case.
_SOONEST_SECONDS, _ROUTINE_SECONDS = 1, 300
_CLOSING_ATTEMPTS, _CLOSING_PAUSE_SECONDS = 5, 0.05
_INCREMENTAL = 2

log = structlog.get_logger()


class Maintenance:
    """For one thread at a time. `connect` must give connections that wait only briefly."""

    def __init__(self, path: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        self._wal = wal_of(path)
        self._writer, self._checkpointer = connect(), connect()
        # When it is the one to reset the WAL, nothing of the old one stays in the file.
        self._writer.execute("PRAGMA journal_size_limit = 0")
        # With room for a step of the vacuum, the pages that it cuts off never reach the WAL.
        self._writer.execute(f"PRAGMA cache_size = {3 * _VACUUM_PAGES}")
        self._file = os.open(path, os.O_RDWR)
        self._cleaned_at = time.monotonic()
        self.needs_erasure = False

    def run(self) -> None:
        """Move a long WAL into the database. The next write then trims it to the size limit."""
        with _best_effort():
            is_long = self._wal.stat().st_size > WAL_BYTES
            waited = time.monotonic() - self._cleaned_at
            is_erasure_due = self.needs_erasure and (is_long or waited > _SOONEST_SECONDS)
            if is_erasure_due or waited > _ROUTINE_SECONDS:
                self._cleaned_at = time.monotonic()
                self.needs_erasure &= not self._clean()
            elif is_long:
                self._checkpoint()

    def rebuild_if_old(self) -> None:
        """A file of format 1 cannot shrink, and its free pages hold what was deleted."""
        with _best_effort():
            if self._ask("auto_vacuum") != _INCREMENTAL:
                log.info("rebuilding the store's file")
                self._writer.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
                self._clean()

    def close(self) -> None:
        """Call it after closing the other connections: closing the file drops their locks."""
        # SQLite removes the WAL only if no other process has the store open.
        for _ in range(_CLOSING_ATTEMPTS):
            with _best_effort():
                if self._clean():
                    break
            time.sleep(_CLOSING_PAUSE_SECONDS)
        self._writer.close()
        self._checkpointer.close()
        os.close(self._file)

    def _clean(self) -> bool:
        """Give free pages back and empty the WAL. False if another connection was in the way."""
        if self._ask("auto_vacuum") == _INCREMENTAL:
            # Before the checkpoint, which then has no need to write the pages that are cut off.
            for _ in range(0, self._ask("freelist_count"), _VACUUM_PAGES):
                self._writer.executescript(f"PRAGMA incremental_vacuum({_VACUUM_PAGES})")
            self._writer.execute("PRAGMA shrink_memory")
        if self._wal.stat().st_size > _EMPTY_WAL_BYTES and self._checkpoint():
            # Any write now resets the WAL. This one holds nothing but the file's first page.
            self._writer.execute(STAMP)
        return self._wal.stat().st_size <= _EMPTY_WAL_BYTES

    def _checkpoint(self) -> bool:
        """Whether all of the WAL is now in the database."""
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            outcome = self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            ((is_busy, n_frames, n_moved),) = outcome
            is_complete: bool = not is_busy and n_moved == n_frames
            if is_complete and n_frames > 0:
                zero_unallocated(self._file, self._wal, n_frames)
        return is_complete

    def _ask(self, pragma: str) -> int:
        return int(self._writer.execute(f"PRAGMA {pragma}").fetchall()[0][0])


@contextmanager
def _best_effort() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as failure:
        # Whoever has the write lock does the maintenance after its own commit.
        if getattr(failure, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
            log.warning("could not maintain the store's files", cause=str(failure))
