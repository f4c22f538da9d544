"""Reports as columns."""

import dataclasses

import numpy as np

from streampca._cli.block_transform import revision_column
from streampca._cli.model_display import default_name
from streampca._client.results.reports import Report
from streampca._core.extras import needs_extra

with needs_extra("cli"):
    import polars as pl


def with_named_sensors(report: Report, *, has_names: bool) -> Report:
    """The server calls a column without a name by its position from 0."""
    if has_names or not report.sensors.size:
        return report
    names = {each: each and default_name(int(each)) for each in set(report.sensors.flat)}
    sensors = np.array([names[each] for each in report.sensors.flat], object)
    return dataclasses.replace(report, sensors=sensors.reshape(report.sensors.shape))


def report_columns(report: Report, n_sensors: int) -> pl.DataFrame:
    columns = [
        pl.Series("alarm", report.alarm),
        pl.Series("distance", report.distance),
        pl.Series("limit", np.full(len(report), report.distance_limit)),
        pl.Series("t2", report.t2),
        pl.Series("spe", report.spe),
    ]
    for rank in range(n_sensors):
        # A model that is still warming up names none.
        is_named = rank < report.sensors.shape[1]
        sensors = report.sensors[:, rank].tolist() if is_named else [""] * len(report)
        shares = report.contributions[:, rank] if is_named else np.full(len(report), np.nan)
        columns += [
            pl.Series(f"sensor{rank + 1}", sensors, pl.String).replace("", None),
            pl.Series(f"contribution{rank + 1}", shares),
        ]
    return pl.DataFrame(columns).with_columns(revision_column(report.id, report.revision))
