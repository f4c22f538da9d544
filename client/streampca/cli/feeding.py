"""What a model asks of a table, and a table's rows as the SDK takes them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from streampca.blocking.client import Client
from streampca.cli.options import STANDARD_STREAM
from streampca.cli.reading.source import PIECE_BYTES
from streampca.cli.reading.table import Purpose, Table
from streampca.cli.terminal import is_stdout_a_file
from streampca.columns import Columns
from streampca.errors import NotFoundError
from streampca.model import Model, ModelInfo
from streampca.moments import Array


def info_if_any(pca: Client, model_id: str) -> ModelInfo | None:
    with suppress(NotFoundError):
        return pca.get_model_info(model_id)
    return None


def input_columns(model: Model | ModelInfo) -> Columns:
    """The columns that rows must have, which are the model's without the lagged ones."""
    count = model.n_features // (1 + (model.options.lags or 0))
    return Columns(count, (model.feature_names or ())[:count])


def gap_advice(missing: str | None, *, model_exists: bool) -> str | None:
    if missing in ("skip", "impute"):
        return None
    if model_exists:
        return "fill it in, or use a model fitted with --missing skip or --missing impute"
    return "give --missing skip to leave such rows out, or --missing impute to estimate the values"


def purpose_for(model: Model | ModelInfo, output: Path | None) -> Purpose:
    """For rows that a model is applied to, with the results going to `output` as they come."""
    return Purpose(
        expected=input_columns(model),
        gap_advice=gap_advice(model.options.missing, model_exists=True),
        is_prompt=output == STANDARD_STREAM,
        # A bar would garble rows that are printed beside it, also by the next command of a pipe.
        shows_progress=output != STANDARD_STREAM or is_stdout_a_file(),
    )


@contextmanager
def training_data(table: Table) -> Iterator[dict[str, Any]]:
    """The keywords of `fit` or `partial_fit` for the whole table."""
    names = {"feature_names": table.feature_names}
    if table.selection.weight is None:
        yield names | {"X": (block.rows for block in table.blocks)}
        return
    # The SDK takes all the weights before any row, so the rows wait on disk.
    with tempfile.TemporaryFile() as file:
        weights, width = [], len(table.selection.features)
        for block in table.blocks:
            file.write(block.rows.tobytes())
            weights.append(np.array(block.weights))
        file.seek(0)

        def rows() -> Iterator[Array]:
            while data := file.read(8 * width * max(1, PIECE_BYTES // (8 * width))):
                yield np.frombuffer(data).reshape(-1, width)

        yield names | {"X": rows(), "sample_weight": np.concatenate(weights)}
