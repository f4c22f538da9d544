"""Reads that are too large for a proxy, made as several smaller calls."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call
from streampca._core.arrays import Floats
from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError

T = TypeVar("T")
# With a header, this is still under the 1 MiB that nginx allows by default.
_LARGEST_PART_BYTES = 896 << 10


def in_parts(
    session: Session,
    rows: Floats,
    timeout: float | None,
    send: Callable[[Floats, int, float], Call[T]],
    overlap: int = 0,
) -> Call[list[T]]:
    """The results of `send(part, n_earlier, seconds_left)` for each part of the rows in turn.

    There is only one part, until a proxy has refused one of this client's reads for its size. Each
    begins with `n_earlier` rows of the parts before it, at most `overlap`.
    """
    deadline, start = session.deadline(timeout), 0
    results: list[T] = []
    while start < len(rows) or not results:
        stop = start + max(1, session.part_bytes // (rows.itemsize * rows.shape[1]))
        first, seconds = max(start - overlap, 0), deadline - time.monotonic()
        try:
            results.append((yield from send(rows[first:stop], start - first, seconds)))
            start = stop
        except ResourceExhaustedError as error:
            if error.reason != "PROXY_LIMIT" or len(refused := rows[start:stop]) <= 1:
                raise
            session.part_bytes = min(refused.nbytes // 2, _LARGEST_PART_BYTES)
        except InvalidArgumentError as error:
            raise _renumbered(error, first) if first else error from None
    return results


def _renumbered(error: InvalidArgumentError, first: int) -> InvalidArgumentError:
    """With the caller's number for a row, in place of its number within the part."""
    text = re.sub(
        r"(?<=\brow )\d+", lambda number: str(int(number[0]) + first), str(error), count=1
    )
    return InvalidArgumentError(text, error.reason)
