"""The models that a client's scores last came with, so that each revision is sent to it once."""

import threading
from collections.abc import Hashable

from streampca._client.results.scores import Revision

_BUDGET_BYTES = 128 << 20
# Counting each within these bounds keeps from 4 to 4,096 of them.
_SMALLEST_COUNTED, _LARGEST_COUNTED = _BUDGET_BYTES // 4096, _BUDGET_BYTES // 4


class ModelCache:
    """Never stale: the server is told an entry's digest, and sends its model if that differs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Oldest first.
        self._entries: dict[Hashable, tuple[int, Revision | None]] = {}
        self._nbytes = 0

    def get(self, key: Hashable) -> tuple[int, Revision | None]:
        """A digest and its revision, or 0 and None."""
        return self._entries.get(key, (0, None))

    def put(self, key: Hashable, digest: int, revision: Revision) -> None:
        with self._lock:
            self._discard(key)
            self._entries[key] = digest, revision
            self._nbytes += _counted_bytes(revision)
            while self._nbytes > _BUDGET_BYTES:
                self._discard(next(iter(self._entries)))

    def _discard(self, key: Hashable) -> None:
        if revision := self._entries.pop(key, (0, None))[1]:
            self._nbytes -= _counted_bytes(revision)


def _counted_bytes(revision: Revision) -> int:
    nbytes = revision.model.components.nbytes + 2 * revision.model.mean.nbytes
    return min(max(nbytes, _SMALLEST_COUNTED), _LARGEST_COUNTED)
