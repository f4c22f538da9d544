"""Overwriting the copies of rows that `secure_delete` misses.

When SQLite rebalances a table it may rebuild a page, and leave old copies of live rows in the
page's unallocated space. Deleting those rows later does not reach the copies, and no statement
short of VACUUM does. The file format gives that space no meaning, so zeroing it changes nothing for
a reader, even if it is interrupted. See https://sqlite.org/fileformat2.html, on b-tree pages.
"""

import os
import struct
from pathlib import Path

_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES, _LEAF_HEADER_BYTES = 32, 24, 8
_TABLE_LEAF = 0x0D
# An overflow page begins with a page number, which from here on could pass for that type.
_MAX_PAGES = _TABLE_LEAF << 24


def zero_unallocated(database: int, wal: Path, n_frames: int) -> None:
    """In the pages that a complete checkpoint has just written, while the write lock is held."""
    with wal.open("rb", buffering=0) as file:
        page_size = int.from_bytes(file.read(_WAL_HEADER_BYTES)[8:12])
        step = _FRAME_HEADER_BYTES + page_size
        frames = range(_WAL_HEADER_BYTES, _WAL_HEADER_BYTES + n_frames * step, step)
        numbers = {int.from_bytes(os.pread(file.fileno(), 4, at)) for at in frames}
    if os.fstat(database).st_size >= _MAX_PAGES * page_size:
        return
    for number in numbers:
        offset = (number - 1) * page_size
        if number > 1 and os.pread(database, 1, offset) == bytes([_TABLE_LEAF]):
            page = os.pread(database, page_size, offset)
            start, end = _unallocated(page)
            if page[start:end] != (zeros := bytes(end - start)):
                os.pwrite(database, zeros, offset + start)


def _unallocated(page: bytes) -> tuple[int, int]:
    """From the end of the cell pointers to the first cell. Empty if the page is damaged."""
    n_cells, end = struct.unpack_from(">HH", page, 3)
    start = _LEAF_HEADER_BYTES + 2 * n_cells
    if not start <= end <= len(page):
        return 0, 0
    cells = struct.unpack_from(f">{n_cells}H", page, _LEAF_HEADER_BYTES)
    return (start, end) if min(cells, default=end) >= end else (0, 0)
