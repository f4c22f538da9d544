"""Lazy Transform and its inverse.

The graph carries one revision's matrices. So its tasks need no server, and nothing that happens to
the stored model can reach them.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from dask.base import tokenize
from dask.delayed import delayed

from streampca._client.results.model import Model, input_columns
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
from streampca._core.inverse import check_fits_type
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
    mapper = _Mapper.of(model, "transform")
    if model.options.lags:
        raise FailedPreconditionError(
            f"model {quote(model.id)} has lags, so partitions cannot be transformed apart",
            "OPTIONS_CONFLICT",
        )
    return _over_partitions(mapper, X, model.n_components)


def inverse_transform(model: Model, scores: Any) -> Any:
    """Lazy scores back in the original columns. Those of another revision are refused."""
    mapper = _Mapper.of(model, "inverse_transform")
    return _over_partitions(mapper, scores, mapper.columns.count)


@dataclass(frozen=True, slots=True)
class _Mapper:
    """What a partition needs of the model. `columns` leaves out the lagged ones."""

    direction: str
    origin: Origin
    columns: Columns
    missing: Missing | None
    projection: Projection

    @classmethod
    def of(cls, model: Model, direction: str) -> Self:
        if not isinstance(model, Model):
            raise TypeError(f"got a {type(model).__name__}; give the Model from fit or get_model")
        origin, columns = Origin(model.id, Revision(model)), input_columns(model)
        return cls(direction, origin, columns, model.options.missing, projection_of(model))

    def apply(self, partition: Any, first_row: int = 0) -> Any:
        method = self._forward if self.direction == "transform" else self._backward
        return method(partition, first_row)

    def _forward(self, partition: Any, first_row: int) -> Any:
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

    def _backward(self, partition: Any, first_row: int) -> Any:
        if (origin := origin_of(partition)) not in (None, self.origin):
            raise InvalidArgumentError(
                f"these scores came from {_describe(origin)}, not {_describe(self.origin)}",
                "FOREIGN_SCORES",
            )
        table = read_table(partition)
        names = score_names(len(self.projection.components))
        is_labelled = set(table.names) == set(names)
        given = table.columns if is_labelled else Columns(table.columns.count)
        order = given.order_for(Columns(len(names), names))
        scores = table.rows if order is None else table.rows[:, order]
        with np.errstate(all="ignore"):
            rows = self.projection.inverse_transform(scores, self.columns.count)
            rows = rows.astype(table.rows.dtype, copy=False)
        self._check(table, first_row, rows)
        return table.shaped(rows, labels_for(partition, self.columns.names))

    def _check(self, table: Table, first_row: int, result: Floats) -> Gaps:
        """Bad values reach the result, so the rows are searched only if that shows any."""
        with np.errstate(all="ignore"):
            if np.isfinite(np.vdot(flat := result.ravel("K"), flat)):
                return NO_GAPS
        allows_gaps = self.missing in ("skip", "impute")
        given = Batch(table.rows, None, table.names, first_row, allows_gaps)
        given.check_values()
        gaps = has_gaps(table.rows)
        if self.missing == "impute" and gaps.any():
            row, column = np.argwhere(np.isnan(table.rows))[0]
            raise InvalidArgumentError(
                f"row {first_row + row}, column {column} is nan; only the server imputes",
                "INVALID_VALUE",
            )
        result[gaps] = np.nan
        check_fits_type(result, given)
        return Gaps(int(gaps.sum()))


def _over_partitions(mapper: _Mapper, X: Any, width: int) -> Any:
    table, name = empty_table(X), f"streampca-{mapper.direction}"
    if table.frame is not None:
        meta = mapper.apply(table.frame)
        return unfused(X).map_partitions(
            _on_frame, _shared(mapper), meta=meta, enforce_metadata=False, token=name
        )
    if table.columns.count:
        mapper.apply(table.rows)
    X, offsets = whole_rows(X)
    meta, chunks = np.empty((0, 0), table.rows.dtype), (X.chunks[0], width)
    return X.map_blocks(_on_chunk, _shared((mapper, offsets)), meta=meta, chunks=chunks, token=name)


def _shared(value: object) -> Any:
    """A key of its own, so that each worker gets the value once and not with every task."""
    return delayed(value, name=f"streampca-model-{tokenize(value)}", traverse=False)


def _on_chunk(chunk: Any, shared: tuple[_Mapper, list[Offset]], block_id: Any = None) -> Any:
    mapper, offsets = shared
    with naming_partition(offset := offsets[block_id[0]]):
        return mapper.apply(chunk, offset.row)


def _on_frame(frame: Any, mapper: _Mapper, partition_info: Any = None) -> Any:
    with naming_partition(Offset(partition_info["number"])):
        return mapper.apply(frame)


def _describe(origin: Any) -> str:
    return f"revision {origin.revision} of model {quote(origin.model_id)}"
