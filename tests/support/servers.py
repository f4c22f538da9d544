"""A real server in a process of its own."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import grpc

from streampca.v1.pca_pb2_grpc import PcaServiceStub

COMMAND = [sys.executable, "-m", "streampca_server"]


class Server:
    """Starts on a free port, and on the same port and store when it is started again."""

    def __init__(
        self,
        directory: Path,
        *flags: str,
        store: Path | str | None = None,
        command: Sequence[str] = COMMAND,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.store = store or directory / "store"
        self.log = directory / "server.log"
        self.address = "127.0.0.1:0"
        self.command, self.flags = command, flags
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop, and check that nothing went wrong inside."""
        assert self.stop() == 0
        assert "Traceback" not in self.log.read_text()

    def start(self) -> None:
        where = [f"--listen={self.address}", f"--store={self.store}"]
        with self.log.open("ab") as log:
            self.process: Any = subprocess.Popen(
                [*self.command, *where, "--stop-with-stdin", "--metrics-listen=off", *self.flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        assert self.process.stdout
        announcement = self.process.stdout.readline()
        assert announcement, self.log.read_text()
        self.address = announcement.split()[-1]

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Signal the server and wait for its exit code."""
        self.process.send_signal(how)
        code: int = self.process.wait(timeout=60)
        self.process.stdin.close()
        self.process.stdout.close()
        return code

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self) -> None:
        self.kill()
        self.start()

    def channel(self, *options: tuple[str, Any]) -> grpc.Channel:
        """A channel with gRPC's default settings, as a client in another language would have."""
        return grpc.insecure_channel(self.address, options)

    def stub(self, *options: tuple[str, Any]) -> PcaServiceStub:
        return PcaServiceStub(self.channel(*options))
