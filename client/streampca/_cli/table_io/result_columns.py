"""The columns of an output table: the input's labels, the results, and the model's revision."""

import dataclasses

import numpy as np
import polars as pl

from streampca._cli.model_display import default_name
from streampca._client.results.model import Model, ModelInfo
from streampca._client.results.reports import Report

REVISION = "pca_revision"


def with_labels(labels: list[pl.Series], results: pl.DataFrame) -> pl.DataFrame:
    """A label whose name is taken gets a suffix."""
    taken, renamed = set(results.columns), []
    for column in labels:
        name = column.name
        while name in taken:
            name += "_in"
        taken.add(name)
        renamed.append(column.alias(name))
    return pl.DataFrame([*renamed, *results.fill_nan(None).get_columns()])


def revision_column(model_id: str, revision: int | None) -> pl.Expr:
    # It is text, so that it cannot be mistaken for another score.
    return pl.lit(f"{model_id}@{revision}" if revision else None, pl.String).alias(REVISION)


def with_named_sensors(report: Report, model: Model | ModelInfo) -> Report:
    """Replace the positions that the server gives for unnamed columns with x1, x2 and so on."""
    if model.feature_names or not report.sensors.size:
        return report
    names = {each: each and default_name(int(each)) for each in set(report.sensors.flat)}
    sensors = np.array([names[each] for each in report.sensors.flat], object)
    return dataclasses.replace(report, sensors=sensors.reshape(report.sensors.shape))


def report_frame(labels: list[pl.Series], report: Report, n_sensors: int) -> pl.DataFrame:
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
    revision = revision_column(report.id, report.revision)
    return with_labels(labels, pl.DataFrame(columns).with_columns(revision))
