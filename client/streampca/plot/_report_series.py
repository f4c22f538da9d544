"""Reports in order, read as one series of rows that counts from 0."""

from collections.abc import Iterable

import numpy as np

from streampca._client.results.reports import Report
from streampca._core.arrays import Array

NOT_SCORED = "No row was scored."


class ReportSeries:
    def __init__(self, reports: Report | Iterable[Report]) -> None:
        given = [reports] if isinstance(reports, Report) else reports
        self.reports = [report for report in given if len(report)]
        self.distance = self.column("distance")
        self.alarm = self.column("alarm").astype(np.bool_)
        self.n_scored = int(np.count_nonzero(~np.isnan(self.distance)))

    def __len__(self) -> int:
        return len(self.distance)

    def column(self, name: str) -> Array:
        """A field for every row. A report's limit is repeated for each of its rows."""
        parts = (np.broadcast_to(getattr(each, name), len(each)) for each in self.reports)
        return np.concatenate([np.empty(0), *parts])

    def locate(self, row: int) -> tuple[Report, int]:
        """The report that holds a row, and the row's index in it."""
        starts = np.cumsum([0, *map(len, self.reports)])
        index = int(np.searchsorted(starts, row, side="right")) - 1
        return self.reports[index], row - int(starts[index])

    def worst_row(self) -> int:
        return int(np.nanargmax(self.distance))
