"""Threads over blocks of rows, which beat BLAS's own threads on tall, narrow products."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any, TypeVar

from streampca._core.cgroups import cpu_count

T = TypeVar("T")

_MAX_THREADS = 16
# BLAS's thread count belongs to the whole process, so one caller at a time may change it.
_holding_blas = threading.Lock()


def in_parallel(
    work: Callable[[slice], T], n_rows: int, most_threads: int, *, by_rows: bool
) -> list[T]:
    """Run `work` on as many threads as BLAS and the CPU quota allow.

    They are ours, each with an equal span of the rows, or else BLAS's own.
    """
    if most_threads < 2 or not _holding_blas.acquire(blocking=False):
        return [work(slice(0, n_rows))]
    try:
        allowed = _allowed()
        if not by_rows:
            with _blas().limit(limits=cpu_count()) if allowed > cpu_count() else nullcontext():
                return [work(slice(0, n_rows))]
        count = min(allowed, cpu_count(), most_threads, n_rows, _MAX_THREADS)
        first, *rest = (slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count))
        with _blas().limit(limits=1):
            results = [_start(partial(work, span)) for span in rest]
            return [work(first), *(result() for result in results)]
    finally:
        _holding_blas.release()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small work between calls of `in_parallel`. BLAS's threads would spin on after it."""
    if not _holding_blas.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1) if _allowed() > 1 else nullcontext():
            yield
    finally:
        _holding_blas.release()


def _allowed() -> int:
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


def _start(work: Callable[[], T]) -> Callable[[], T]:
    try:
        return _pool(os.getpid()).submit(work).result
    except RuntimeError:
        return work  # Pools take no work once the main thread has ended, though others go on.


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """Kept, since a new thread takes a millisecond to get a core. A forked child needs its own."""
    return ThreadPoolExecutor(_MAX_THREADS, "streampca-moments")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
