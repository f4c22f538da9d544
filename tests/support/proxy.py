"""Loopback TCP proxies that break a connection at a chosen point."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Self

_FRAME_HEADER, _DATA_FRAME = 9, 0


class Proxy:
    """Forwards gRPC to `target`. Each fault strikes once, and later connections go through."""

    def __init__(self, target: str, *, reply_bytes_per_second: float | None = None) -> None:
        self.target, self._rate = target, reply_bytes_per_second
        self.cuts = self.replies = 0
        self._replies_left: int | None = None
        self._bytes_left: int | None = None
        self._meanwhile: Callable[[], object] | None = None
        self._callers: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        _shut(self._listener)
        self._listener.close()
        self.cut_all()

    def lose_reply(self, *, after: int = 0, meanwhile: Callable[[], object] | None = None) -> None:
        """Pass `after` replies, swallow the next, call `meanwhile`, and cut the connection."""
        self._replies_left, self._meanwhile = after, meanwhile

    def pass_replies(self) -> None:
        """Call off `lose_reply`."""
        self._replies_left = None

    def cut_upload(self, *, after_bytes: int) -> None:
        self._bytes_left = after_bytes

    def cut_all(self) -> int:
        """Cut every open connection, and count them."""
        _shut(*(callers := self._callers.copy()))
        return len(callers)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                threading.Thread(target=self._forward, args=(caller,), daemon=True).start()

    def _forward(self, caller: socket.socket) -> None:
        host, _, port = self.target.rpartition(":")
        self._callers.add(caller)
        with suppress(OSError), caller, socket.create_connection((host, int(port))) as server:
            for each in (caller, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upload = threading.Thread(target=self._upload, args=(caller, server), daemon=True)
            upload.start()
            self._download(caller, server)
            upload.join()
        self._callers.remove(caller)

    def _upload(self, caller: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while data := caller.recv(1 << 16):
                if (left := self._bytes_left) is not None:
                    self._bytes_left = left - len(data)
                    if left < len(data):
                        self._bytes_left, self.cuts = None, self.cuts + 1
                        break
                server.sendall(data)
        _shut(caller, server)

    def _download(self, caller: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            for data, is_reply in self._pieces(server):
                if is_reply and (left := self._replies_left) is not None:
                    self._replies_left = left - 1 if left else None
                    if not left:
                        self.cuts += 1
                        if self._meanwhile:
                            self._meanwhile()
                        break
                self.replies += is_reply
                if self._rate:
                    time.sleep(len(data) / self._rate)
                caller.sendall(data)
        _shut(caller, server)

    def _pieces(self, server: socket.socket) -> Iterator[tuple[bytes, bool]]:
        """What the server sends, and whether each piece counts as a reply."""
        # Going by HTTP/2 frames lets flow control through, so that a large upload can finish.
        with server.makefile("rb") as frames:
            while len(header := frames.read(_FRAME_HEADER)) == _FRAME_HEADER:
                yield header + frames.read(int.from_bytes(header[:3])), header[3] == _DATA_FRAME


class PostgresProxy(Proxy):
    """Forwards to PostgreSQL. Its replies are the confirmations that an insert has committed."""

    def _pieces(self, server: socket.socket) -> Iterator[tuple[bytes, bool]]:
        has_inserted = False
        while data := server.recv(1 << 16):
            has_inserted = b"INSERT 0 1\0" in data or (has_inserted and b"BEGIN\0" not in data)
            yield data, has_inserted and b"COMMIT\0" in data


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
