"""Lazy Transform and its inverse.

The graph carries one revision's matrices. So its tasks need no server, and nothing that happens to
the stored model can reach them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.delayed import delayed

from streampca._client.results.model import Model
from streampca._client.results.scores import (
    Origin,
    Revision,
    as_scores,
    labels_for,
    origin_of,
    score_names,
)
from streampca._client.tables import Table, read_table
from streampca._core.arrays import Floats
from streampca._core.columns import Columns
from streampca._core.errors import FailedPreconditionError, InvalidArgumentError, quote
from streampca._core.gaps import NO_GAPS, Gaps, has_gaps
from streampca._core.model import projection_of
from streampca._core.options import Missing
from streampca._core.projection import Projection
from streampca._core.state import Batch
from streampca.dask._chunk_scores import ChunkScores
from streampca.dask._partitions import Offset, empty_table, naming_partition, unfused, whole_rows


def transform(model: Model, X: Any) -> Any:
    """The scores of a Dask array or data frame, as one of the same kind. Nothing is computed yet.

    `model` comes from `fit` or `Client.get_model`, and its revision is the one used throughout.
    """
    projection = _projection_of(model)
    if model.options.lags:
        raise FailedPreconditionError(
            f"model {quote(model.id)} has lags, so partitions cannot be transformed apart",
            "OPTIONS_CONFLICT",
        )
    columns = Columns(model.n_features, model.feature_names or ())
    step = _Forward(Origin(model.id, Revision(model)), columns, model.options.missing, projection)
    return _over_partitions("transform", step, X, model.n_components)


def inverse_transform(model: Model, scores: Any) -> Any:
    """Lazy scores back in the original columns. Those of another revision are refused."""
    projection, width = _projection_of(model), model.options.n_columns(model.n_features)
    step = _Backward(
        Origin(model.id, model.revision),
        Columns(model.n_components, score_names(model.n_components)),
        model.options.missing,
        projection,
        Columns(width, (model.feature_names or ())[:width]),
    )
    return _over_partitions("inverse_transform", step, scores, width)


@dataclass(frozen=True, slots=True)
class _Step:
    """What one partition needs of the model. `columns` are those that it has to bring."""

    origin: Origin
    columns: Columns
    missing: Missing | None
    projection: Projection

    def apply(self, partition: Any, first_row: int = 0) -> Any:
        raise NotImplementedError

    def _check(self, table: Table, first_row: int, result: Floats) -> Gaps:
        """Bad values reach the result, so the rows are searched only if that shows any."""
        with np.errstate(all="ignore"):
            if np.isfinite(np.vdot(flat := result.ravel("K"), flat)):
                return NO_GAPS
        allows_gaps = self.missing in ("skip", "impute")
        Batch(table.rows, None, table.names, first_row, allows_gaps).check_values()
        gaps = has_gaps(table.rows)
        if self.missing == "impute" and gaps.any():
            row, column = np.argwhere(np.isnan(table.rows))[0]
            raise InvalidArgumentError(
                f"row {first_row + row}, column {column} is nan; only the server imputes",
                "INVALID_VALUE",
            )
        if not (fits := np.isfinite(result).all(axis=1) | gaps).all():
            raise InvalidArgumentError(
                f"the answer for row {first_row + fits.argmin()} is too large for {result.dtype}",
                "ANSWER_OVERFLOW",
            )
        result[gaps] = np.nan
        return Gaps(int(gaps.sum()))


@dataclass(frozen=True, slots=True)
class _Forward(_Step):
    def apply(self, partition: Any, first_row: int = 0) -> Any:
        table, projection = read_table(partition), self.projection
        # The model is smaller to reorder than the rows are.
        if (order := table.columns.order_for(self.columns)) is not None:
            projection = projection.reordered(order.argsort())
        shape = len(table.rows), len(projection.components)
        values = np.empty(shape, table.rows.dtype, "C" if table.frame is None else "F")
        projection.transform(table.rows, values)
        gaps = self._check(table, first_row, values)
        if table.frame is None:
            return ChunkScores.of(values, *self.origin, gaps)
        frame = as_scores(values, table, self.origin, gaps)
        # pandas joins partitions' attributes only if all are equal.
        del frame.attrs["gaps"]
        return frame


@dataclass(frozen=True, slots=True)
class _Backward(_Step):
    result: Columns

    def apply(self, partition: Any, first_row: int = 0) -> Any:
        if (origin := origin_of(partition)) not in (None, self.origin):
            raise InvalidArgumentError(
                f"these scores came from {_describe(origin)}, not {_describe(self.origin)}",
                "FOREIGN_SCORES",
            )
        table = read_table(partition)
        is_labelled = set(table.names) == set(self.columns.names)
        given = table.columns if is_labelled else Columns(table.columns.count)
        order = given.order_for(self.columns)
        scores = table.rows if order is None else table.rows[:, order]
        with np.errstate(all="ignore"):
            rows = self.projection.inverse_transform(scores, self.result.count)
            rows = rows.astype(table.rows.dtype, copy=False)
        self._check(table, first_row, rows)
        return table.shaped(rows, labels_for(partition, self.result.names))


def _projection_of(model: Model) -> Projection:
    if not isinstance(model, Model):
        raise TypeError(f"got a {type(model).__name__}; give the Model from fit or get_model")
    return projection_of(model)


def _over_partitions(verb: str, step: _Step, X: Any, width: int) -> Any:
    table, name = empty_table(X), f"streampca-{verb}"
    if table.frame is not None:
        meta = step.apply(table.frame)
        return unfused(X).map_partitions(
            _on_frame, _shared(step), meta=meta, enforce_metadata=False, token=name
        )
    if table.columns.count:
        step.apply(table.rows)
    X, offsets = whole_rows(X)
    meta, chunks = np.empty((0, 0), table.rows.dtype), (X.chunks[0], width)
    return X.map_blocks(_on_chunk, _shared((step, offsets)), meta=meta, chunks=chunks, token=name)


def _shared(value: object) -> Any:
    """A key of its own, so that each worker gets the value once and not with every task."""
    return delayed(value, name=f"streampca-model-{tokenize(value)}", traverse=False)


def _on_chunk(chunk: Any, shared: tuple[_Step, list[Offset]], block_id: Any = None) -> Any:
    step, offsets = shared
    with naming_partition(offset := offsets[block_id[0]]):
        return step.apply(chunk, offset.row)


def _on_frame(frame: Any, step: _Step, partition_info: Any = None) -> Any:
    with naming_partition(Offset(partition_info["number"])):
        return step.apply(frame)


def _describe(origin: Any) -> str:
    return f"revision {origin.revision} of model {quote(origin.model_id)}"
