"""What a model asks of a table."""

from contextlib import suppress
from pathlib import Path

from streampca._cli.options import STANDARD_STREAM
from streampca._cli.table_io.reader import Purpose
from streampca._cli.terminal import is_stdout_a_file
from streampca._client.blocking.client import Client
from streampca._client.results.model import Model, ModelInfo
from streampca._core.columns import Columns
from streampca._core.errors import NotFoundError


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
        is_streaming=output == STANDARD_STREAM,
        # A bar would garble rows that are printed beside it, also by the next command of a pipe.
        shows_progress=output != STANDARD_STREAM or is_stdout_a_file(),
    )
