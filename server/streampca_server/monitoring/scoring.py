"""One batch through a detector: statistics, blame and, for a model that learns, what to withhold."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streampca._core.arrays import Array, Mask
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.preprocessing import Preprocessor
from streampca._core.state import Batch
from streampca._core.summarizer import Summarizer
from streampca_server.monitoring import learning_gate
from streampca_server.monitoring.basis import DISTANCE, N_STATISTICS
from streampca_server.monitoring.detector import Detector


@dataclass(slots=True)
class Student:
    """Where healthy rows go, and a 0 or 1 for whether each of the last rows alarmed."""

    feed: Summarizer
    recent_alarms: Array


@dataclass(frozen=True, slots=True)
class Scored:
    statistics: Array
    # For each row, its worst sensors' columns and their contributions.
    sensors: np.typing.NDArray[np.intp]
    contributions: Array
    withheld: Mask
    gaps: Gaps


def score(
    detector: Detector | None,
    preprocessor: Preprocessor,
    batch: Batch,
    top: int,
    student: Student | None,
) -> Scored:
    """Without a detector, the statistics are NaN and every row is learned."""
    n_rows, options = batch.n_samples, preprocessor.options
    top = min(top, preprocessor.columns.count)
    statistics = np.full((n_rows, N_STATISTICS), np.nan)
    sensors, contributions = np.zeros((n_rows, top), np.intp), np.full((n_rows, top), np.nan)
    withheld, gaps, start = np.zeros(n_rows, np.bool_), NO_GAPS, 0
    for block in preprocessor.blocks(batch):
        span = slice(start, start := start + len(block.rows))
        gaps = gaps.plus(block.gaps)
        if detector:
            statistics[span] = block.apply(detector.basis.statistics)
        if detector and top:
            falls = block.apply(partial(detector.basis.contributions, lags=options.lags or 0))
            sensors[span] = np.argsort(-falls, axis=1)[:, :top]
            contributions[span] = np.take_along_axis(falls, sensors[span], axis=1)
        if detector and student:
            withheld[span], student.recent_alarms = learning_gate.withheld(
                detector, options.forgetting, statistics[span, DISTANCE], student.recent_alarms
            )
        if student:
            student.feed.learn(block, withheld[span])
    return Scored(statistics, sensors, contributions, withheld, gaps)
