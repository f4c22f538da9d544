"""AsyncClient behind Client's blocking face, so that one test runs against both."""

import asyncio
import inspect
import threading
from contextlib import contextmanager

import streampca


class _Awaited:
    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        attribute = getattr(self._target, name)
        if not callable(attribute):
            return attribute
        return lambda *args, **kwargs: self._finish(attribute(*args, **kwargs))

    def __enter__(self):
        return self._finish(self._target.__aenter__())

    def __exit__(self, *exception):
        return self._finish(self._target.__aexit__(*exception))

    def _finish(self, result):
        if inspect.iscoroutine(result):
            result = asyncio.run_coroutine_threadsafe(result, self._loop).result()
        return _Awaited(result, self._loop) if hasattr(result, "__aenter__") else result


@contextmanager
def connect(kind, address, **settings):
    if kind == "blocking":
        with streampca.Client(address, **settings) as client:
            yield client
        return
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        with _Awaited(streampca.AsyncClient(address, **settings), loop) as client:
            yield client
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
