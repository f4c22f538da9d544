"""A real nginx on loopback."""

import socket

from tests.mqtt.peers import until
from tests.mqtt.processes import Process, program

_TEMPORARY = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Nginx(Process):
    """`site` is the inside of the `http` block, and listens on `address`."""

    def __init__(self, directory, address, site):
        self.address = address
        paths = "".join(f"{kind}_temp_path {directory};" for kind in _TEMPORARY)
        (config := directory / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {directory}/nginx.pid; events {{}}\n"
            f"http {{ access_log off; {paths}\n{site}\n}}"
        )
        super().__init__([program("nginx"), "-e", "stderr", "-c", config], directory / "nginx.log")
        until(self._is_listening)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def _is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        host, _, port = self.address.partition(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0
