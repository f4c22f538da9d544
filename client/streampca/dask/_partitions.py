"""A Dask array or data frame as partitions of whole rows, in order, with their weights."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import compute, is_dask_collection
from dask.delayed import delayed

from streampca._client.calls.arguments import read_weights
from streampca._client.tables import Table, read_table
from streampca._core.errors import InvalidArgumentError

_MIN_BLOCK_BYTES = 8 << 20


class Offset(NamedTuple):
    """Where some rows begin, in the partitions that the caller knows."""

    partition: int
    row: int = 0


@contextmanager
def naming_partition(offset: Offset) -> Iterator[None]:
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"partition {offset.partition}: {error}", error.reason) from None


def empty_table(X: Any) -> Table:
    """A table of no rows with the type and columns of `X`. It has none if they are not known."""
    if isinstance(X, dd.DataFrame):
        return read_table(X._meta)
    if isinstance(X, da.Array) and X.ndim == 2:
        return read_table(np.empty((0, 0 if math.isnan(X.shape[1]) else X.shape[1]), X.dtype))
    got = f"a {X.ndim}-D Dask array" if isinstance(X, da.Array) else f"a {type(X).__name__}"
    raise InvalidArgumentError(
        f"got {got}; give a 2-D Dask array or a Dask data frame", "INVALID_DATA"
    )


def whole_rows(X: Any) -> tuple[Any, list[Offset]]:
    """The array with one chunk across its columns, and the offset of each chunk."""
    heights, widths = X.chunks
    offsets = [Offset(number) for number in range(len(heights))]
    if len(widths) == 1:
        return X, offsets
    if any(map(math.isnan, X.shape)):
        axes = {"j": X.shape[1]}
        joined = da.blockwise(
            np.asanyarray, "ij", X, "ik", new_axes=axes, concatenate=True, meta=X._meta
        )
        return joined, offsets
    # Joined as they are, the chunks of an array that is cut only into columns would be all of it.
    most_cells = max(max(heights) * max(widths), _MIN_BLOCK_BYTES // X.itemsize)
    step = max(1, most_cells // X.shape[1])
    offsets = [Offset(i, row) for i, n in enumerate(heights) for row in range(0, n or 1, step)]
    cut = tuple(min(step, heights[number] - row) for number, row in offsets)
    return X.rechunk((cut, -1)), offsets


def unfused(frame: Any) -> Any:
    """The frame or series, safe from Dask's optimizer joining small files into one partition.

    That would renumber the partitions, and pair rows with the wrong partition of weights.
    """
    consumer = frame.map_partitions(np.asanyarray, meta=frame._meta)
    if consumer.optimize(fuse=False).npartitions == frame.npartitions:
        return frame
    # Simplifying is what has it read only the columns that it needs.
    plan = frame.simplify()
    graph, keys = plan.__dask_graph__(), plan.__dask_keys__()
    return dd.from_graph(graph, frame._meta, frame.divisions, keys, "streampca-partition")


def partitions(collection: Any) -> list[Any]:
    """One delayed value for each partition."""
    if isinstance(collection, da.Array):
        return list(collection.to_delayed().ravel())
    return list(unfused(collection).to_delayed())


def weight_partitions(sample_weight: Any, X: Any, rows: Sequence[Any]) -> list[Any]:
    """The weights of each of `rows`, which are the pieces of `X`."""
    if sample_weight is None:
        return [None] * len(rows)
    is_lazy = is_dask_collection(sample_weight)
    weights: Any = sample_weight if is_lazy else read_weights(sample_weight)
    if weights.ndim != 1:
        raise InvalidArgumentError(
            f"sample_weight has {weights.ndim} dimensions; give a number for each row",
            "INVALID_WEIGHT",
        )
    own = partitions(weights) if is_lazy else []
    if len(own) == len(rows) and known_lengths(weights) is known_lengths(X) is None:
        return own
    lengths = _lengths(X, rows)
    given = _lengths(weights, own) if is_lazy else (len(weights),)
    if sum(given) != sum(lengths):
        raise InvalidArgumentError(
            f"got {sum(given):,} weights for {sum(lengths):,} rows; give one for each row",
            "INVALID_WEIGHT",
        )
    if not is_lazy:
        return np.split(weights, np.cumsum(lengths[:-1], dtype=int))
    parts = [
        da.from_delayed(delayed(read_weights)(piece), (length,), np.float64)
        for piece, length in zip(own, given, strict=True)
    ]
    return partitions(da.concatenate(parts).rechunk((lengths,)))


def known_lengths(collection: Any) -> tuple[int, ...] | None:
    """The rows in each partition, or None if it would take a pass over the data to know."""
    is_known = isinstance(collection, da.Array) and not math.isnan(collection.shape[0])
    return collection.chunks[0] if is_known else None


def _lengths(collection: Any, parts: Sequence[Any]) -> tuple[int, ...]:
    return known_lengths(collection) or compute(*map(delayed(len), parts))
