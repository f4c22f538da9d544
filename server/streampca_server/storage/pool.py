"""Connections to PostgreSQL: kept for reuse, and cut if their host freezes or is replaced.

TCP finds a database that has vanished. One that is frozen still acknowledges every packet, and a
time limit on statements would also end a large write or a fair wait for a lock. So when a
connection has been out for a while, a watchdog asks its host whether it is still the primary.

Once an attempt to connect has been slow to fail, as it also is when the name service is away, calls
fail at once, and the watchdog alone goes on trying.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

import psycopg

from streampca_server.storage import standbys
from streampca_server.storage.hosts import Hosts, cut, socket_of

_SUSPICION_SECONDS = 2.0


class _PooledConnection:
    def __init__(self, connection: psycopg.Connection, host: str) -> None:
        self.connection, self.host = connection, host
        self.socket = socket_of(connection)
        self.lent_at = inf


class Pool:
    """Safe on any thread. It holds no more connections than there are threads that use it."""

    def __init__(self, parameters: dict[str, Any], session_setup: str) -> None:
        self._hosts, self._session_setup = Hosts(parameters), session_setup.encode()
        self._sessions: set[_PooledConnection] = set()
        self._idle: list[_PooledConnection] = []
        self._awaits_standbys, self._token = False, 0
        # Why the database is out of reach, until it next answers.
        self._outage: str | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="store-watchdog", daemon=True).start()

    def await_standbys(self) -> None:
        """From now on, lend only connections that see nothing which a promotion could lose."""
        self._awaits_standbys = True
        self._start_afresh()

    @contextmanager
    def lend(self) -> Iterator[psycopg.Connection]:
        """An idle connection, which may have died meanwhile, or else a new one."""
        try:
            session = self._idle.pop()
        except IndexError:
            if outage := self._outage:
                raise psycopg.OperationalError(outage) from None
            session = self._connect()
        connection, session.lent_at = session.connection, time.monotonic()
        try:
            yield connection
        finally:
            try:
                connection.rollback()
            except psycopg.Error:
                connection.close()
            session.lent_at = inf
            if connection.closed:
                self._drop(session)
                # Whatever ended this one has most likely ended those too.
                self._start_afresh()
            else:
                self._outage = None
                self._idle.append(session)

    def close(self) -> None:
        self._closed.set()
        self._outage = "it has been closed"
        self._start_afresh()
        for session in self._sessions.copy():
            cut(session.socket)

    def _connect(self) -> _PooledConnection:
        started = time.monotonic()
        try:
            session = _PooledConnection(*self._hosts.connect(self._set_up))
        except psycopg.Error as failure:
            was_slow = time.monotonic() - started >= _SUSPICION_SECONDS
            self._outage = str(failure) if was_slow else None
            raise
        self._sessions.add(session)
        self._outage = None
        return session

    def _set_up(self, connection: psycopg.Connection) -> None:
        connection.execute(self._session_setup)
        if self._awaits_standbys:
            standbys.catch_up(connection.cursor(), self._token)

    def _start_afresh(self) -> None:
        """A lost connection may leave a commit in doubt, so the next one waits for standbys."""
        self._token = secrets.randbits(31)
        with suppress(IndexError):
            while True:
                self._drop(self._idle.pop())

    def _drop(self, session: _PooledConnection) -> None:
        self._sessions.remove(session)
        session.connection.close()
        session.socket.close()

    def _watch(self) -> None:
        while not self._closed.wait(_SUSPICION_SECONDS / 2):
            since = time.monotonic() - _SUSPICION_SECONDS
            for host in {each.host for each in self._sessions.copy() if each.lent_at < since}:
                if self._hosts.give_up_on(host):
                    for session in self._sessions.copy():
                        if session.host == host:
                            cut(session.socket)
            if self._outage:
                with suppress(psycopg.Error):
                    self._drop(self._connect())
