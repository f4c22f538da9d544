"""The one place where estimators get their connections: one for each server and process."""

import atexit
import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing.util import Finalize

from streampca._client.blocking.client import Client
from streampca._client.local_server import local
from streampca._client.transport.credentials import Credentials, given_or_from_environment
from streampca._wire.addresses import read_addresses

# By process too, as a forked child must neither use nor close its parent's.
_clients: dict[tuple[int, "Server", Credentials | None], Client] = {}
_locks: dict[int, threading.Lock] = {}


@dataclass(frozen=True, slots=True)
class Server:
    """No addresses stand for the private server. Other credentials do not make it another."""

    addresses: tuple[str, ...]
    credentials: Credentials | None = field(default=None, compare=False)

    @staticmethod
    def named(address: str | Sequence[str] | None, credentials: Credentials | None) -> "Server":
        address = os.environ.get("STREAMPCA_SERVER") or None if address is None else address
        if address is None:
            return Server(())
        return Server(read_addresses(address), given_or_from_environment(credentials))

    def client(self) -> Client:
        process = os.getpid()
        key = process, self, self.credentials
        with _locks.setdefault(process, threading.Lock()):
            if key not in _clients:
                stack = ExitStack()
                _clients[key] = stack.enter_context(
                    Client(self.addresses, credentials=self.credentials)
                    if self.addresses
                    else local()
                )
                # Finalize also runs in multiprocessing's workers, which skip atexit.
                atexit.register(Finalize(None, stack.close, exitpriority=0))
            return _clients[key]
