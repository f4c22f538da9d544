"""One batch through a monitor: statistics, blame and, for a model that learns, what to withhold."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streampca.gaps import NO_GAPS, Gaps
from streampca.moments import Array, Batch, Mask
from streampca_server.numerics.feed import Feed
from streampca_server.numerics.lineup import Lineup
from streampca_server.numerics.monitoring import gate
from streampca_server.numerics.monitoring.basis import DISTANCE, N_STATISTICS
from streampca_server.numerics.monitoring.monitor import Monitor


@dataclass(slots=True)
class Student:
    """Where healthy rows go, and a 0 or 1 for whether each of the last rows alarmed."""

    feed: Feed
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
    monitor: Monitor | None, lineup: Lineup, batch: Batch, top: int, student: Student | None
) -> Scored:
    """Without a monitor, the statistics are NaN and every row is learned."""
    n_rows, options = batch.n_samples, lineup.options
    top = min(top, lineup.columns.count)
    statistics = np.full((n_rows, N_STATISTICS), np.nan)
    sensors, contributions = np.zeros((n_rows, top), np.intp), np.full((n_rows, top), np.nan)
    withheld, gaps, start = np.zeros(n_rows, np.bool_), NO_GAPS, 0
    for block in lineup.blocks(batch):
        span = slice(start, start := start + len(block.rows))
        gaps = gaps.plus(block.gaps)
        if monitor:
            statistics[span] = block.apply(monitor.basis.statistics)
        if monitor and top:
            falls = block.apply(partial(monitor.basis.contributions, lags=options.lags or 0))
            sensors[span] = np.argsort(-falls, axis=1)[:, :top]
            contributions[span] = np.take_along_axis(falls, sensors[span], axis=1)
        if monitor and student:
            withheld[span], student.recent_alarms = gate.withheld(
                monitor, options.forgetting, statistics[span, DISTANCE], student.recent_alarms
            )
        if student:
            student.feed.learn(block, withheld[span])
    return Scored(statistics, sensors, contributions, withheld, gaps)
