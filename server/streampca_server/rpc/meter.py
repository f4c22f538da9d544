"""Counting, timing and logging the calls of one RPC."""

import time
from functools import cache, partial

import structlog

from streampca_server import metrics

log = structlog.get_logger()


class Meter:
    def __init__(self, rpc: str) -> None:
        self._rpc, self._seconds = rpc, metrics.CALL_SECONDS.labels(rpc)
        self._ended = cache(partial(metrics.CALLS.labels, rpc))

    def record(self, code: str, started: float) -> None:
        """`started` is from `time.perf_counter`."""
        self._seconds.observe(elapsed := time.perf_counter() - started)
        self._ended(code).inc()
        log.debug("call", rpc=self._rpc, code=code, seconds=elapsed)
