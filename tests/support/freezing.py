"""Stopping a server with SIGSTOP while it is inside a write."""

import signal
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psycopg

import streampca
from tests.support.servers import Server

_PATIENCE_SECONDS = 60
_UNCOMMITTED = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
    AND state = 'idle in transaction' AND backend_xid IS NOT NULL
"""


@contextmanager
def frozen_in_a_write(server: Server, model_id: str, rows: np.ndarray) -> Iterator[list[int]]:
    """Sends `rows` again and again until the server is caught. Gives the revisions acknowledged."""
    caught, revisions = threading.Event(), []

    def write() -> None:
        with streampca.Client(server.address, retry_for=_PATIENCE_SECONDS) as pca:
            while not caught.is_set():
                revisions.append(pca.partial_fit(model_id, rows).revision)

    writer = threading.Thread(target=write)
    writer.start()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        while True:
            assert time.monotonic() < deadline, "the server was never caught inside a write"
            time.sleep(0.01)
            server.process.send_signal(signal.SIGSTOP)
            # Lets PostgreSQL finish what it has been sent.
            time.sleep(0.05)
            if revisions and _is_being_written(str(server.store)):
                break
            server.process.send_signal(signal.SIGCONT)
        caught.set()
        yield revisions
    finally:
        caught.set()
        server.process.send_signal(signal.SIGCONT)
        writer.join()


def _is_being_written(store: str) -> bool:
    if store.startswith("postgresql://"):
        with psycopg.connect(store) as connection:
            return bool(connection.execute(_UNCOMMITTED).fetchall())
    with closing(sqlite3.connect(Path(store) / "streampca.db", timeout=0.05)) as db:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False
