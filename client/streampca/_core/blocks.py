"""Rows a block at a time, so that each block stays in the processor's cache between its steps."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from streampca._core.arrays import Array, Floats

_CACHE_BYTES = 256 << 10
# Fewer would make each product read its other matrix for too little work.
_FEWEST_ROWS = 256


def block_rows(width: int, nbytes: int = _CACHE_BYTES) -> int:
    """How many rows of this width make one block."""
    return max(_FEWEST_ROWS, nbytes // (8 * width))


def spans(n_rows: int, step: int) -> Iterator[slice]:
    """Consecutive spans of `step` rows. No rows still make one span."""
    return (slice(start, start + step) for start in range(0, n_rows or 1, step))


def dense_blocks(rows: Any) -> Iterator[Floats]:
    """The blocks of an array, or of a SciPy sparse matrix."""
    for span in spans(rows.shape[0], block_rows(rows.shape[1])):
        yield rows[span] if isinstance(rows, np.ndarray) else rows[span].toarray()


def by_blocks(function: Callable[[Floats], Array], rows: Floats) -> Array:
    """The result of a function that works row by row."""
    parts = [function(block) for block in dense_blocks(rows)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def centred_blocks(rows: Floats, centre: Floats, step: int) -> Iterator[tuple[slice, Floats]]:
    """Each span with its rows minus `centre`, in that one's type. The next span overwrites them."""
    if len(rows) <= step:
        yield slice(0, step), np.subtract(rows, centre, dtype=centre.dtype, subok=False)
        return
    buffer = np.empty_like(rows[:step], dtype=centre.dtype, subok=False)
    centres = np.broadcast_to(centre, buffer.shape)
    if buffer.nbytes <= _CACHE_BYTES and rows.flags.c_contiguous:
        # NumPy then subtracts a block in one loop, where it would make one for each short row.
        centres = centres.copy()
    for span in spans(len(rows), step):
        block = rows[span]
        yield span, np.subtract(block, centres[: len(block)], out=buffer[: len(block)])
