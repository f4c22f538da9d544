"""BLAS's threads, which a server keeps for large work.

On small matrices they take longer to wake than the work does, and far longer when other calls
keep the cores busy.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

# In multiply-adds.
_LARGE_WORK = 500**3
_lock = threading.Lock()
_n_large = 0
_blas: Any = None
_limit: Any = None


def limit_to_one() -> None:
    """From now on, each BLAS that has been loaded uses one thread, except within `enough_for`."""
    global _blas, _limit
    _blas = ThreadpoolController().select(user_api="blas")
    _limit = _blas.limit(limits=1)


@contextmanager
def enough_for(work: int) -> Iterator[None]:
    is_large = _limit is not None and work >= _LARGE_WORK
    if is_large:
        _count(1)
    try:
        yield
    finally:
        if is_large:
            _count(-1)


def _count(change: int) -> None:
    global _n_large
    with _lock:
        _n_large += change
        if not _n_large:
            _blas.limit(limits=1)
        elif _n_large == change:
            _limit.restore_original_limits()
