"""Only a sync of the right file, after the write's own bytes, counts as that write's."""

import math

import pytest

from faults.syncing import sync_begins

WRITE = '71   10.000001 pwrite64(9</store/wal>, "\\0\\1<Fit>\\0"..., 16384, 56) = 16384'
OTHER_WRITE = '71   10.100000 pwrite64(9</store/wal>, "\\0\\1<FitStream>", 24, 32) = 24'
SYNC = "72   10.500000 fdatasync(4</store/wal> <unfinished ...>"
OTHER_SYNC = "71   10.200000 fsync(8</store/db>) = 0 (DELAYED)"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([WRITE, OTHER_WRITE, OTHER_SYNC, SYNC], 10.5),
        ([SYNC, WRITE], math.inf),
        ([WRITE, OTHER_SYNC], math.inf),
        ([OTHER_WRITE, SYNC], math.inf),
    ],
)
def test_finding_the_sync(lines, expected):
    assert sync_begins("\n".join(lines), "<Fit>") == expected
