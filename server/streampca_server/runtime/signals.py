"""When a process is asked to stop."""

import asyncio
import signal
import sys
import threading
from contextlib import suppress


def stop_requested(with_stdin: bool) -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)

    def watch_stdin() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
            stdin.readall()
        with suppress(RuntimeError):  # The loop has closed, as after a failure to start.
            loop.call_soon_threadsafe(stop.set)

    if with_stdin:
        threading.Thread(target=watch_stdin, daemon=True).start()
    return stop
