"""The one bounded cache of states and snapshots. The store stays the truth."""

import threading
from collections.abc import Hashable
from typing import Protocol, TypeVar

from cachetools import LRUCache

from streampca_server import metrics


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)
_ENTRY_OVERHEAD = 2048


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, Sized] = LRUCache(
            max_bytes, lambda value: value.nbytes + _ENTRY_OVERHEAD
        )
        metrics.CACHE_BYTES.set_function(lambda: self._entries.currsize)

    def get(self, kind: type[T], key: Hashable) -> T | None:
        with self._lock:
            value = self._entries.get((kind, key))
        (metrics.CACHE_MISSES if value is None else metrics.CACHE_HITS).inc()
        return value if isinstance(value, kind) else None

    def put(self, key: Hashable, value: Sized) -> None:
        with self._lock:
            if self._entries.getsizeof(value) <= self._entries.maxsize:
                self._entries[type(value), key] = value

    def discard(self, kind: type[Sized], key: Hashable) -> None:
        with self._lock:
            self._entries.pop((kind, key), None)
