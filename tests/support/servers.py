"""A real server in a process of its own."""

import signal
import subprocess
import sys

import grpc

from streampca.v1.pca_pb2_grpc import PcaServiceStub

COMMAND = [sys.executable, "-m", "streampca_server"]


class Server:
    """Starts on a free port, and on the same port and store when it is started again."""

    def __init__(self, directory, *flags, store=None):
        directory.mkdir(parents=True, exist_ok=True)
        self.store = store or directory / "store"
        self.log = directory / "server.log"
        self.address = "127.0.0.1:0"
        self.flags = flags
        self.start()

    def start(self):
        where = [f"--listen={self.address}", f"--store={self.store}"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *where, "--stop-with-stdin", "--metrics-listen=off", *self.flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        announcement = self.process.stdout.readline()
        assert announcement, self.log.read_text()
        self.address = announcement.split()[-1]

    def stop(self, how=signal.SIGTERM):
        """Signal the server and wait for its exit code."""
        self.process.send_signal(how)
        code = self.process.wait(timeout=60)
        self.process.stdin.close()
        self.process.stdout.close()
        return code

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.kill()
        self.start()

    def channel(self, *options):
        """A channel with gRPC's default settings, as a client in another language would have."""
        return grpc.insecure_channel(self.address, options)

    def stub(self, *options):
        return PcaServiceStub(self.channel(*options))
