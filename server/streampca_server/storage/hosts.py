"""The hosts in a PostgreSQL URL: which to connect to, and whether one is still the primary."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_attempts, make_conninfo, timeout_from_conninfo
from psycopg.errors import ConnectionTimeout

# A WAL file's name starts with the timeline, which every promotion raises.
_TIMELINE = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"


class Hosts:
    """A host here is the connection string for one address of one name in the URL."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = parameters
        self._timeout = timeout_from_conninfo(parameters)
        self._failed_at: dict[str, float] = {}

    def connect(
        self, set_up: Callable[[psycopg.Connection], None]
    ) -> tuple[psycopg.Connection, str]:
        """A connection and its host. The host that failed last is tried last."""
        failures = []
        for host in sorted(self._resolve(), key=lambda host: self._failed_at.get(host, 0)):
            try:
                connection = self._open(host, set_up)
            except psycopg.Error as failure:
                self._failed_at[host] = time.monotonic()
                failures.append(str(failure))
            else:
                self._failed_at.pop(host, None)
                return connection, host
        raise psycopg.OperationalError("; ".join(failures))

    def give_up_on(self, host: str) -> bool:
        """Does so, and says so, if the host is silent or another has been promoted in its place."""
        try:
            timeline = self._timeline(host)
            is_lost = any(other > timeline for other in self._timelines_besides(host))
        except psycopg.Error as failure:
            # A refusal, as for too many connections, is an answer.
            is_lost = isinstance(failure, ConnectionTimeout)
        if is_lost:
            self._failed_at[host] = time.monotonic()
        return is_lost

    def _resolve(self) -> list[str]:
        return [make_conninfo("", **each) for each in conninfo_attempts(self._parameters)]

    def _timelines_besides(self, host: str) -> Iterator[str]:
        for other in set(self._resolve()) - {host}:
            with suppress(psycopg.Error):
                yield self._timeline(other)

    def _timeline(self, host: str) -> str:
        connection = psycopg.connect(host, autocommit=True)
        with closing(connection), _time_limit(connection, self._timeout):
            return str(connection.execute(_TIMELINE).fetchall()[0][0])

    def _open(self, host: str, set_up: Callable[[psycopg.Connection], None]) -> psycopg.Connection:
        connection = psycopg.connect(host, autocommit=True)
        try:
            with _time_limit(connection, self._timeout):
                set_up(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def socket_of(connection: psycopg.Connection) -> socket.socket:
    """A handle of our own, since the driver may close its descriptor at any moment."""
    try:
        return socket.socket(fileno=os.dup(connection.fileno()))
    except OSError as failure:
        connection.close()
        raise psycopg.OperationalError(str(failure)) from None


def cut(handle: socket.socket) -> None:
    """Fails whatever waits on this connection, on any thread."""
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)


@contextmanager
def _time_limit(connection: psycopg.Connection, seconds: float) -> Iterator[None]:
    has_expired = threading.Event()

    def expire() -> None:
        has_expired.set()
        # A backend that waits for a standby would not notice that its client has gone.
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=1)
        cut(handle)

    timer = threading.Timer(seconds, expire)
    timer.daemon = True
    with socket_of(connection) as handle:
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            if has_expired.is_set():
                raise ConnectionTimeout(
                    f"the database accepted a connection and then did not answer for {seconds} s; "
                    "it may be waiting for a synchronous standby"
                )
