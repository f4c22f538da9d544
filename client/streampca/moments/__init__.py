"""Mergeable float64 moments: the one copy of the arithmetic that SDK and server both use."""

from streampca.moments.accumulator import Accumulator, Data
from streampca.moments.arrays import Array, Floats, Mask
from streampca.moments.batch import Batch
from streampca.moments.merging import merge
from streampca.moments.state import Moments
from streampca.moments.summary import summarize

__all__ = [
    "Accumulator",
    "Array",
    "Batch",
    "Data",
    "Floats",
    "Mask",
    "Moments",
    "merge",
    "summarize",
]
