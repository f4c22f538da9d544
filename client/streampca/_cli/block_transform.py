"""Transform and inverse transform of a table, block by block. Scores record their revision."""

import re
from collections.abc import Iterator

import numpy as np

from streampca._cli.errors import InputError
from streampca._cli.model_display import with_default_names
from streampca._cli.options import Version
from streampca._cli.output import note
from streampca._cli.table_io.column_selection import score_columns
from streampca._cli.table_io.float_conversion import RowBlock
from streampca._cli.table_io.reader import InputTable
from streampca._cli.table_io.result_columns import REVISION, revision_column, with_labels
from streampca._client.blocking.client import Client
from streampca._client.results.model import Model, ModelInfo, input_columns
from streampca._client.results.scores import score_names
from streampca._core.arrays import Array
from streampca._core.errors import PermissionDeniedError, quote, quote_some
from streampca._core.extras import needs_extra

with needs_extra("cli"):
    import polars as pl

_MAX_CELLS = 1 << 20


class Projector:
    """Transforms one series, block after block, with one revision."""

    def __init__(self, pca: Client, model: Model) -> None:
        self._pca, self._model = pca, model
        self._history: Array = np.empty((0, input_columns(model).count))

    def scores(self, rows: Array) -> Array:
        n_earlier = len(self._history)
        if lags := self._model.options.lags:
            rows = np.concatenate([self._history, rows])
            self._history = rows[-lags:].copy()
        scores = self._pca.transform(self._model.id, rows, revision=self._model.revision)
        return np.asarray(scores)[n_earlier:]


def keep_revision(pca: Client, model: Model) -> None:
    """A file of scores holds only its revision's number, so the server has to hold the rest."""
    no_rows = np.empty((0, input_columns(model).count))
    try:
        pca.transform(model.id, no_rows, revision=model.revision, keep_revision=True)
    except PermissionDeniedError as error:
        note(f"These scores can be inverted only until their revision expires: {error}.")


def transform_blocks(pca: Client, model: Model, table: InputTable) -> Iterator[pl.DataFrame]:
    projector, names = Projector(pca, model), list(score_names(model.n_components))
    for block in table.blocks:
        scores = pl.from_numpy(projector.scores(block.rows), names, orient="row")
        scores = scores.with_columns(revision_column(model.id, model.revision))
        yield with_labels(block.labels, scores)


def inverse_blocks(
    pca: Client, info: ModelInfo, version: Version, table: InputTable
) -> Iterator[pl.DataFrame]:
    # With every component kept, only the column names tell rows from scores.
    model_id, features = info.id, set(info.feature_names or ())
    shared = [name for name in table.feature_names if name in features]
    if shared and not score_columns(table.source):
        raise InputError(
            f"it has the model's own columns {quote_some(shared)}, so it holds rows; inverse "
            "takes the scores that transform writes"
        )
    model, columns = None, None
    for block in table.blocks:
        for start, stop, revision in _runs(block, model_id, version):
            if model is None or revision not in (None, model.revision):
                # This first call fails if the scores name no revision and it is ambiguous.
                choice = {"revision": revision} if revision else vars(version)
                pca.inverse_transform(model_id, block.rows[start : start + 1], **choice)
                model = pca.get_model(model_id, **choice)
            own = input_columns(with_default_names(model))
            if (columns := columns or own) != own:
                raise InputError(
                    f"line {block.lines[start]} is from a revision with other columns than the "
                    "lines above; invert the two parts one by one"
                )
            # A few scores can expand to very wide rows.
            for first in range(start, stop, step := max(1, _MAX_CELLS // own.count)):
                span = slice(first, min(first + step, stop))
                rows = pca.inverse_transform(model_id, block.rows[span], revision=model.revision)
                labels = [column[span] for column in block.labels if column.name != REVISION]
                yield with_labels(labels, pl.from_numpy(rows, list(own.names), orient="row"))


def _runs(
    block: RowBlock, model_id: str, version: Version
) -> Iterator[tuple[int, int, int | None]]:
    """The start, the stop and the recorded revision of each run of rows."""
    recorded = next((column for column in block.labels if column.name == REVISION), None)
    if version.is_given or recorded is None:
        yield 0, len(block.rows), None
        return
    start = 0
    for length, origin in recorded.rle().struct.unnest().iter_rows():
        found = re.fullmatch(r"(.+)@([1-9][0-9]{0,17})", str(origin).strip())
        if not found or found[1] != model_id:
            raise InputError(
                f"line {block.lines[start]} has the {REVISION} {quote(origin or '')}, which is not "
                f"a revision of {quote(model_id)}; give --revision or --tag to invert it all the "
                "same"
            )
        yield start, start + length, int(found[2])
        start += length
