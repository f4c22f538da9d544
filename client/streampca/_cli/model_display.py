"""Prints models as text or as JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from streampca._cli.output import echo, note, printable
from streampca._client.results.display import as_text, counted
from streampca._client.results.model import Model, ModelInfo
from streampca._core.gaps import Gaps


def print_json(value: object) -> None:
    echo(json.dumps(_plain(value), allow_nan=False))


def print_model(model: Model, *, as_json: bool, **more_fields: object) -> None:
    if as_json:
        print_json(_plain(model) | more_fields)
    else:
        echo(as_text(with_default_names(model)))


def print_models(models: Sequence[ModelInfo]) -> None:
    from rich.cells import cell_len, set_cell_size

    rows = [["ID", "Revision", "Rows", "Features", "Updated", "Tags"]]
    for each in models:
        figures = str(each.revision), f"{each.n_samples:,}", f"{each.n_features:,}"
        updated = f"{each.updated_at.astimezone():%Y-%m-%d %H:%M}"
        rows.append([printable(each.id), *figures, updated, list_tags(each)])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    echo("\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows))


def list_tags(info: ModelInfo) -> str:
    return printable(", ".join(f"{name}={revision}" for name, revision in info.tags.items()))


def note_gaps(gaps: Gaps) -> None:
    if gaps.skipped_rows:
        note(f"Skipped {counted(gaps.skipped_rows, 'row')} with missing values.")
    if gaps.imputed_rows:
        values, rows = counted(gaps.imputed_values, "value"), counted(gaps.imputed_rows, "row")
        note(f"Imputed {values} in {rows}.")


def with_default_names(model: Model) -> Model:
    """With x1, x2 and so on for a model without names, since the command line counts from 1."""
    if model.feature_names:
        return model
    width = model.options.n_columns(model.n_features)
    places = (divmod(index, width) for index in range(model.n_features))
    names = (default_name(column) + (f"[t-{lag}]" if lag else "") for lag, column in places)
    return dataclasses.replace(model, feature_names=tuple(names))


def default_name(column: int) -> str:
    return f"x{column + 1}"


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    match value:
        case Gaps():
            return value._asdict()
        case Mapping():
            return {key: _plain(each) for key, each in value.items()}
        case np.ndarray():
            return value.tolist()
        case list() | tuple():
            return list(map(_plain, value))
        case datetime():
            return value.isoformat()
        case float() if not math.isfinite(value):
            return None
    return value
