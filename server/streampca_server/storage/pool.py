"""Connections to PostgreSQL: kept for reuse, and cut if the database stops answering.

TCP finds a database that has vanished. One that is frozen still acknowledges every packet, and a
time limit on statements would also end a large write or a fair wait for a lock. So when a
connection has been out for a while, a new one asks whether anybody is there.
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
# After an attempt to connect has timed out, the calls queued behind it fail without their own,
# for this long or until any connection gets an answer.
_SILENCE_SECONDS = 1.0


class Pool:
    """Safe on any thread. It holds no more connections than there are threads that use it."""

    def __init__(self, conninfo: str, session_setup: str) -> None:
        self._conninfo, self._session_setup = conninfo, session_setup.encode()
        self._idle: list[psycopg.Connection] = []
        self._lent_at: dict[psycopg.Connection, float] = {}
        # Our own handles, since the driver may close its descriptor at any moment.
        self._sockets: dict[psycopg.Connection, socket.socket] = {}
        self._silent_until = 0.0
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="store-watchdog", daemon=True).start()

    @contextmanager
    def lend(self) -> Iterator[psycopg.Connection]:
        """An idle connection, which may have died meanwhile, or else a new one."""
        try:
            connection, is_new = self._idle.pop(), False
        except IndexError:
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
                self._silent_until = 0.0
                self._idle.append(connection)

    def close(self) -> None:
        self._closed.set()
        self._drop_idle()

    def _connect(self) -> psycopg.Connection:
        if time.monotonic() < self._silent_until:
            raise ConnectionTimeout("the database does not answer")
        try:
            return psycopg.connect(self._conninfo, autocommit=True)
        except ConnectionTimeout:
            self._silent_until = time.monotonic() + _SILENCE_SECONDS
            raise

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
            if any(at < since for at in self._lent_at.copy().values()) and self._is_silent():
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
