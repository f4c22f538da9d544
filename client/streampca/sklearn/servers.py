"""The one place where estimators get their connections: one for each server and process."""

import atexit
import os
import threading
from contextlib import ExitStack
from multiprocessing.util import Finalize

from streampca.blocking.client import Client
from streampca.private import local

# By process too, as a forked child must neither use nor close its parent's.
_clients: dict[tuple[int, str | None], Client] = {}
_locks: dict[int, threading.Lock] = {}


def address_of(server: str | None) -> str | None:
    """None stands for the private server."""
    return os.environ.get("STREAMPCA_SERVER") or None if server is None else server


def client_of(address: str | None) -> Client:
    process = os.getpid()
    with _locks.setdefault(process, threading.Lock()):
        if (process, address) not in _clients:
            stack = ExitStack()
            opened = local() if address is None else Client(address)
            _clients[process, address] = stack.enter_context(opened)
            # Finalize also runs in multiprocessing's workers, which skip atexit.
            atexit.register(Finalize(None, stack.close, exitpriority=0))
        return _clients[process, address]
