"""Connections to PostgreSQL: kept for reuse, and cut if the database stops answering.

TCP finds a database that has vanished. One that is frozen still acknowledges every packet, and a
time limit on statements would also end a large write or a fair wait for a lock. So when a
connection has been out for a while, a new one asks whether anybody is there.

Once an attempt to connect has been slow to fail, as it also is when the name service is away, calls
fail at once, and the watchdog alone goes on trying.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg.errors import ConnectionTimeout

_SUSPICION_SECONDS = 2.0


class Pool:
    """Safe on any thread. It holds no more connections than there are threads that use it."""

    def __init__(self, conninfo: str, session_setup: str) -> None:
        self._conninfo, self._session_setup = conninfo, session_setup.encode()
        self._idle: list[psycopg.Connection] = []
        self._lent_at: dict[psycopg.Connection, float] = {}
        # Our own handles, since the driver may close its descriptor at any moment.
        self._sockets: dict[psycopg.Connection, socket.socket] = {}
        # Why the database is out of reach, until it next answers.
        self._outage: str | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="store-watchdog", daemon=True).start()

    @contextmanager
    def lend(self) -> Iterator[psycopg.Connection]:
        """An idle connection, which may have died meanwhile, or else a new one."""
        try:
            connection, is_new = self._idle.pop(), False
        except IndexError:
            if outage := self._outage:
                raise psycopg.OperationalError(outage) from None
            connection, is_new = self._connect(), True
            self._sockets[connection] = socket.socket(fileno=os.dup(connection.fileno()))
        self._lent_at[connection] = time.monotonic()
        try:
            if is_new:
                self._set_up(connection)
            yield connection
        finally:
            try:
                connection.rollback()
            except psycopg.Error:
                connection.close()
            del self._lent_at[connection]
            if connection.closed:
                self._sockets.pop(connection).close()
                # Whatever ended this one has most likely ended those too.
                self._drop_idle()
            else:
                self._outage = None
                self._idle.append(connection)

    def close(self) -> None:
        self._closed.set()
        self._drop_idle()

    def _connect(self) -> psycopg.Connection:
        started = time.monotonic()
        try:
            connection = psycopg.connect(self._conninfo, autocommit=True)
        except psycopg.Error as failure:
            was_slow = time.monotonic() - started >= _SUSPICION_SECONDS
            self._outage = str(failure) if was_slow else None
            raise
        self._outage = None
        return connection

    def _set_up(self, connection: psycopg.Connection) -> None:
        try:
            connection.execute(self._session_setup)
        except psycopg.Error:
            connection.close()
            raise

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                connection.close()
                self._sockets.pop(connection).close()

    def _watch(self) -> None:
        while not self._closed.wait(_SUSPICION_SECONDS / 2):
            since = time.monotonic() - _SUSPICION_SECONDS
            is_overdue = any(at < since for at in self._lent_at.copy().values())
            if (is_overdue or self._outage) and self._is_silent():
                for each in self._sockets.copy().values():
                    with suppress(OSError):
                        each.shutdown(socket.SHUT_RDWR)

    def _is_silent(self) -> bool:
        try:
            self._connect().close()
        except psycopg.Error as failure:
            # A refusal, as for too many connections, is an answer.
            return isinstance(failure, ConnectionTimeout)
        return False
