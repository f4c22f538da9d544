"""Process monitoring: statistics of rows under a model, and limits that hold on fresh rows.

Limits come in two steps. `basis` gives each statistic its null on a fresh Gaussian row, from the
moments alone, and so a neg_log_p z = -log p that would be exponential. `calibration` learns from
held-out witnesses how z really behaves, and may only raise the limits. Before that, `wander` makes
room in the distance for sensors too slow to have shown their range.
"""
