"""A loopback TCP proxy that breaks a gRPC connection at a chosen point."""

import socket
import threading
from contextlib import suppress

_FRAME_HEADER, _DATA_FRAME = 9, 0


class Proxy:
    """Forwards to `target`. Each fault strikes once, and later connections go through."""

    def __init__(self, target):
        self.target = target
        self.cuts = 0
        self._replies_left = self._bytes_left = self._meanwhile = None
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _shut(self._listener, *self._sockets)
        for each in (self._listener, *self._sockets):
            each.close()

    def lose_reply(self, *, after=0, meanwhile=None):
        """Pass `after` replies, swallow the next, call `meanwhile`, and cut the connection."""
        self._replies_left, self._meanwhile = after, meanwhile

    def cut_upload(self, *, after_bytes):
        self._bytes_left = after_bytes

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                host, _, port = self.target.rpartition(":")
                server = socket.create_connection((host, int(port)))
                self._sockets += caller, server
                for each in (caller, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for pump in (self._upload, self._download):
                    threading.Thread(target=pump, args=(caller, server), daemon=True).start()

    def _upload(self, caller, server):
        with suppress(OSError):
            while data := caller.recv(1 << 16):
                if self._bytes_left is not None:
                    self._bytes_left -= len(data)
                    if self._bytes_left < 0:
                        self._bytes_left, self.cuts = None, self.cuts + 1
                        break
                server.sendall(data)
        _shut(caller, server)

    def _download(self, caller, server):
        # Going by HTTP/2 frames lets flow control through, so that a large upload can finish.
        with suppress(OSError), server.makefile("rb") as frames:
            while len(header := frames.read(_FRAME_HEADER)) == _FRAME_HEADER:
                payload = frames.read(int.from_bytes(header[:3]))
                if header[3] == _DATA_FRAME and self._replies_left is not None:
                    self._replies_left -= 1
                    if self._replies_left < 0:
                        self._replies_left, self.cuts = None, self.cuts + 1
                        if self._meanwhile:
                            self._meanwhile()
                        break
                caller.sendall(header + payload)
        _shut(caller, server)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
