"""A private PostgreSQL cluster in a temporary directory, on a free loopback port."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg

# What each signal means to PostgreSQL. An immediate shutdown needs crash recovery afterwards.
FAST, IMMEDIATE = signal.SIGINT, signal.SIGQUIT
_START_SECONDS = 60


def programs() -> Path | None:
    """The directory of `initdb`, which Debian keeps off the PATH."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which("initdb", path=os.pathsep.join([*os.get_exec_path(), *debian]))
    return Path(found).resolve().parent if found else None


class Cluster:
    """Its data goes under `parent`, which the user `postgres` must be able to enter.

    Given a `primary`, it is that cluster's synchronous standby.
    """

    def __init__(self, parent: Path | None = None, primary: "Cluster | None" = None) -> None:
        if (found := programs()) is None:
            raise FileNotFoundError("PostgreSQL is not installed: there is no initdb")
        self._programs = found
        self._directory = Path(tempfile.mkdtemp(prefix="streampca-postgres-", dir=parent))
        # Apart from the data, whose disk may fill.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._as_user: list[str] = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self._directory, "postgres")
            # Popen's own `user` forks, and gRPC can abort the child if a call is under way.
            self._as_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        self.password: str = primary.password if primary else secrets.token_hex(12)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        if primary:
            self._follow(primary)
        else:
            self._initialize()
            self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(IMMEDIATE)
        self._log.close()
        shutil.rmtree(self._directory)

    def start(self) -> None:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self._port,
            "unix_socket_directories": "",
            "shared_buffers": "32MB",
            "min_wal_size": "32MB",
            "max_wal_size": "128MB",
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.process = self._launch("postgres", "-D", self._directory / "data", *flags)
        self._await(self.answers, "start")

    def answers(self) -> bool:
        with suppress(psycopg.OperationalError):
            return bool(self.execute("SELECT 1"))
        return False

    def stop(self, how: int = FAST) -> None:
        self.process.send_signal(how)
        self.process.wait(_START_SECONDS)

    def restart(self, how: int = FAST) -> None:
        self.stop(how)
        self.start()

    def promote(self) -> None:
        assert self.execute("SELECT pg_promote()") == [(True,)]

    def waiting_for_standby(self) -> list[int]:
        """The processes whose commits wait for a synchronous standby."""
        waiting = self.execute("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
        return [pid for (pid,) in waiting]

    def processes(self) -> list[psutil.Process]:
        postmaster = psutil.Process(self.process.pid)
        return [postmaster, *postmaster.children()]

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """The kernel still accepts connections and acknowledges packets, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            self._signal_all(signal.SIGSTOP)
            yield
        finally:
            self._signal_all(signal.SIGCONT)

    def new_database(self, options: str = "") -> str:
        """The URL of an empty database."""
        name = f"store_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def url(self, database: str) -> str:
        return f"postgresql://owner:{self.password}@{self.address}/{database}"

    def execute(self, statement: str, url: str | None = None) -> list[Any]:
        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def _launch(self, program: str, *arguments: Path | str) -> subprocess.Popen[bytes]:
        command = [*self._as_user, self._programs / program, *arguments]
        return subprocess.Popen(command, cwd="/", stdout=self._log, stderr=self._log)

    def _initialize(self) -> None:
        (password := self._directory / "password").write_text(self.password)
        password.chmod(0o644)
        flags = [
            "--username=owner",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]
        if self._launch("initdb", self._directory / "data", f"--pwfile={password}", *flags).wait():
            raise self._failure("initialize")

    def _follow(self, primary: "Cluster") -> None:
        flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        places = [f"--pgdata={self._directory / 'data'}", f"--dbname={primary.url('postgres')}"]
        if self._launch("pg_basebackup", *flags, *places).wait():
            raise self._failure("copy its primary")
        self.start()
        # Set after the copy, so that the standby waits for nobody once it is promoted.
        primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.execute("SELECT pg_reload_conf()")
        states = "SELECT sync_state FROM pg_stat_replication"
        self._await(lambda: primary.execute(states) == [("sync",)], "become a standby")

    def _await(self, condition: Callable[[], bool], verb: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if condition():
                return
            time.sleep(0.02)
        raise self._failure(verb)

    def _signal_all(self, number: int) -> None:
        for each in self.processes():
            with suppress(psutil.NoSuchProcess):
                each.send_signal(number)

    def _failure(self, verb: str) -> RuntimeError:
        self._log.seek(0)
        return RuntimeError(f"PostgreSQL did not {verb}: {self._log.read()[-2000:]!r}")
