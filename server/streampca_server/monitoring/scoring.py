"""One batch through a detector: its statistics, its worst sensors, and the rows not to learn."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streampca._core.alarms.basis import DISTANCE, N_STATISTICS
from streampca._core.arrays import Array, Mask
from streampca._core.blocks import by_blocks
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.preprocessing import Preprocessor
from streampca._core.state import Batch
from streampca._core.summarizer import Summarizer
from streampca_server.monitoring import learning_gate
from streampca_server.monitoring.detector import Detector


@dataclass(frozen=True, slots=True)
class ScoredBatch:
    statistics: Array
    # For each row, its worst sensors' columns and their contributions.
    sensors: np.typing.NDArray[np.intp]
    contributions: Array
    withheld: Mask
    # A 0 or 1 for whether each of the series' last rows alarmed.
    recent_alarms: Array
    gaps: Gaps


def score(
    detector: Detector | None,
    preprocessor: Preprocessor,
    batch: Batch,
    top: int,
    summarizer: Summarizer | None,
    recent_alarms: Array,
) -> ScoredBatch:
    """Healthy rows go to `summarizer`. Without a detector all do, and the statistics are NaN."""
    n_rows, options = batch.n_samples, preprocessor.options
    top = min(top, preprocessor.columns.count)
    statistics = np.full((n_rows, N_STATISTICS), np.nan)
    sensors, contributions = np.zeros((n_rows, top), np.intp), np.full((n_rows, top), np.nan)
    withheld, gaps, start = np.zeros(n_rows, np.bool_), NO_GAPS, 0
    for block in preprocessor.blocks(batch):
        span = slice(start, start := start + len(block.rows))
        gaps = gaps.plus(block.gaps)
        if detector:
            statistics[span] = block.apply(partial(by_blocks, detector.basis.statistics))
        if detector and top:
            of_rows = partial(detector.basis.contributions, lags=options.lags or 0)
            falls = block.apply(partial(by_blocks, of_rows))
            sensors[span] = np.argsort(-falls, axis=1)[:, :top]
            contributions[span] = np.take_along_axis(falls, sensors[span], axis=1)
        if detector and summarizer:
            withheld[span], recent_alarms = learning_gate.withheld(
                detector, options.forgetting, statistics[span, DISTANCE], recent_alarms
            )
        if summarizer:
            summarizer.learn(block, withheld[span])
    return ScoredBatch(statistics, sensors, contributions, withheld, recent_alarms, gaps)
