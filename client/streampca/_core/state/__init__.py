"""Mergeable float64 moments: the one copy of the arithmetic that SDK and server both use."""

from streampca._core.state.accumulator import Accumulator, Data
from streampca._core.state.batch import Batch
from streampca._core.state.merging import merge
from streampca._core.state.moments import Moments
from streampca._core.state.scatter import DenseScatter
from streampca._core.state.summary import summarize

__all__ = ["Accumulator", "Batch", "Data", "DenseScatter", "Moments", "merge", "summarize"]
