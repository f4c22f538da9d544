"""The rows that an HTML report draws: all of a table's, or a random sample in their order."""

import dataclasses
from typing import Any

import numpy as np

from streampca._cli.block_transform import Projector
from streampca._cli.errors import InputError
from streampca._cli.output import note
from streampca._cli.table_io.column_selection import find_column
from streampca._cli.table_io.column_types import ColumnType, infer_type
from streampca._cli.table_io.reader import InputTable
from streampca._cli.table_io.result_columns import with_named_sensors
from streampca._client.blocking.client import Client
from streampca._client.results.model import Model
from streampca._core.errors import FailedPreconditionError
from streampca._core.limits import MAX_MONITORED_FEATURES

MAX_ROWS = 50_000
_MAX_SCORES = 1 << 22
_SENSORS = 10
_MAX_GROUPS = 12


def report_arguments(
    pca: Client, model: Model, table: InputTable, label: str | None, false_alarm_rate: float
) -> dict[str, Any]:
    """The keywords of `report_html`."""
    projector, rng = Projector(pca, model), np.random.default_rng(0)
    position = _label_position(table, label)
    monitor = pca.monitor(
        model.id, revision=model.revision, top_sensors=_SENSORS, false_alarm_rate=false_alarm_rate
    )
    is_monitored = model.n_features <= MAX_MONITORED_FEATURES
    size = min(MAX_ROWS, _MAX_SCORES // max(model.n_components, 1))
    kept: dict[str, Any] = {}
    report, n_rows = None, 0
    for block in table.blocks:
        n_rows += len(block.rows)
        new: dict[str, Any] = {"scores": projector.scores(block.rows)}
        new["key"] = rng.random(len(block.rows))
        if position is not None:
            texts = ["" if cell is None else str(cell) for cell in block.labels[position]]
            new["labels"] = np.array(texts, object)
        try:
            if is_monitored:
                report = monitor.score(block.rows)
                fields = {f.name: getattr(report, f.name) for f in dataclasses.fields(report)}
                new |= {name: v for name, v in fields.items() if isinstance(v, np.ndarray)}
        except FailedPreconditionError as error:
            note(f"The report has no control chart: {error}")
            is_monitored = False
        kept = _downsample(
            {n: np.concatenate([kept[n], v]) if kept else v for n, v in new.items()}, size
        )
    keywords = {"scores": kept.pop("scores"), "labels": kept.pop("labels", None)}
    if len(kept.pop("key")) < n_rows:
        keywords["title"] = f"PCA of {model.id}: a sample of {size:,} of the {n_rows:,} rows"
    if report is not None and is_monitored:
        whole = dataclasses.replace(report, **kept)
        keywords["reports"] = with_named_sensors(whole, model)
    return keywords


def _downsample(fields: dict[str, Any], size: int) -> dict[str, Any]:
    """Reservoir sampling: the rows with the lowest random keys, and the most unusual row."""
    if len(keys := fields["key"].copy()) <= size:
        return fields
    if "distance" in fields:
        keys[np.nan_to_num(fields["distance"], nan=-1).argmax()] = -1
    rows = np.sort(np.argpartition(keys, size)[:size])
    return {name: values[rows] for name, values in fields.items()}


def _label_position(table: InputTable, label: str | None) -> int | None:
    """By default the first label that forms a few groups, or else the first text."""
    source, labels = table.source, table.selection.labels
    if label is not None:
        if (column := find_column(source, label)) in labels:
            return labels.index(column)
        raise InputError(f"{source.describe(column)} is a feature; --label takes another column")
    types = [infer_type(source, column) for column in labels]
    texts = [i for i, each in enumerate(types) if each in (ColumnType.TEXT, ColumnType.CLASS)]
    groups = [i for i in texts if len(set(source.sample[labels[i]])) <= _MAX_GROUPS]
    return next(iter(groups + texts), None)
