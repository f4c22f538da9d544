"""What a report draws of a table: all its rows, or a random sample in their order."""

import dataclasses
from typing import Any

import numpy as np

from streampca._cli.failures import InputError
from streampca._cli.projecting import Projector
from streampca._cli.reading.kinds import Kind, kind_of
from streampca._cli.reading.selection import find_column
from streampca._cli.reading.table import Table
from streampca._cli.scoring import with_named_sensors
from streampca._cli.terminal import note
from streampca._client.blocking.client import Client
from streampca._client.results.model import Model
from streampca._core.errors import FailedPreconditionError
from streampca._core.limits import MAX_MONITORED_FEATURES

MOST_ROWS = 50_000
_MOST_SCORES = 1 << 22
_SENSORS = 10
_MOST_GROUPS = 12


def contents(
    pca: Client, model: Model, table: Table, label: str | None, false_alarm_rate: float
) -> dict[str, Any]:
    """The keywords of `report_html`."""
    projector, rng = Projector(pca, model), np.random.default_rng(0)
    position = _label_position(table, label)
    monitor = pca.monitor(
        model.id, revision=model.revision, top_sensors=_SENSORS, false_alarm_rate=false_alarm_rate
    )
    is_monitored = model.n_features <= MAX_MONITORED_FEATURES
    size = min(MOST_ROWS, _MOST_SCORES // max(model.n_components, 1))
    kept: dict[str, Any] = {}
    report, n_rows = None, 0
    for block in table.blocks:
        n_rows += len(block.rows)
        new: dict[str, Any] = {"scores": projector.scores(block.rows)}
        new["lot"] = rng.random(len(block.rows))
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
        kept = _thinned(
            {n: np.concatenate([kept[n], v]) if kept else v for n, v in new.items()}, size
        )
    keywords = {"scores": kept.pop("scores"), "labels": kept.pop("labels", None)}
    if len(kept.pop("lot")) < n_rows:
        keywords["title"] = f"PCA of {model.id}: a sample of {size:,} of the {n_rows:,} rows"
    if report is not None and is_monitored:
        whole = dataclasses.replace(report, **kept)
        keywords["reports"] = with_named_sensors(whole, has_names=bool(model.feature_names))
    return keywords


def _thinned(fields: dict[str, Any], size: int) -> dict[str, Any]:
    """The rows with the lowest lots, and the most unusual row whatever its lot."""
    if len(lots := fields["lot"].copy()) <= size:
        return fields
    if "distance" in fields:
        lots[np.nan_to_num(fields["distance"], nan=-1).argmax()] = -1
    rows = np.sort(np.argpartition(lots, size)[:size])
    return {name: values[rows] for name, values in fields.items()}


def _label_position(table: Table, label: str | None) -> int | None:
    """By default the first label that forms a few groups, or else the first text."""
    source, labels = table.source, table.selection.labels
    if label is not None:
        if (column := find_column(source, label)) not in labels:
            raise InputError(f"{source.mention(column)} is a feature; --label takes another column")
        return labels.index(column)
    texts = [i for i, c in enumerate(labels) if kind_of(source, c) in (Kind.TEXT, Kind.CLASS)]
    groups = [i for i in texts if len(set(source.sample[labels[i]])) <= _MOST_GROUPS]
    return next(iter(groups + texts), None)
