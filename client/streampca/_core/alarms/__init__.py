"""Statistics of rows under a model, and alarm limits that hold on fresh rows.

`basis` gives each statistic its null distribution on a fresh Gaussian row, from the moments alone.
Under that distribution, −log p is exponential. `slow_sensors` widens the distance for sensors that
are too slow to have shown their range. `calibration` then learns how −log p really behaves on
held-out calibration rows, and may only raise the limits.
"""
