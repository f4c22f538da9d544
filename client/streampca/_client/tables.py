"""Arrays, lists, mappings and data frames to rows of floats, and results back to frames."""

import sys
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from streampca._core.arrays import Floats
from streampca._core.columns import Columns, Names
from streampca._core.errors import InvalidArgumentError, quote, quote_some

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


@dataclass(slots=True)
class Table:
    """A caller's data as a matrix of float32 or float64, which may be a view of it.

    Whatever the container marks as missing is NaN here.
    """

    rows: Floats
    names: Names = ()
    is_one_row: bool = False
    frame: Any = None

    @property
    def columns(self) -> Columns:
        return Columns(self.rows.shape[1], self.names)

    @property
    def is_empty(self) -> bool:
        return not self.rows.size and (self.is_one_row or not len(self.rows))

    def shaped(self, result: Floats, names: Sequence[Any]) -> Any:
        """A result with one row for each of these, in the same kind of container."""
        if self.frame is None:
            return result[0] if self.is_one_row else result
        if not is_pandas(self.frame):
            return sys.modules["polars"].from_numpy(result, list(names) or None, orient="row")
        pandas, labels = sys.modules["pandas"], list(names) or None
        if self.is_one_row:
            return pandas.Series(result[0], index=labels, name=self.frame.name)
        return pandas.DataFrame(result, index=self.frame.index, columns=labels, copy=False)


def read_table(data: Any) -> Table:
    """A matrix, or one row if `data` has one dimension."""
    if type(data) is np.ndarray and data.dtype in _FLOATS and 1 <= data.ndim <= 2:
        return Table(data) if data.ndim == 2 else Table(data[None], (), True)
    first = data[0] if isinstance(data, list | tuple) and data else None
    if isinstance(first, Mapping) or is_pandas(first):
        return _stacked([read_table(row) for row in data])
    frame, labels = None, []
    if is_pandas(data):
        frame, labels = data, data.axes[-1].tolist()
        array = _from_pandas(data, labels)
    elif is_polars(data):
        frame, labels, array = data, data.columns, _from_polars(data)
    elif isinstance(data, Mapping):
        labels, array = list(data), _from_mapping(data)
    else:
        labels, array = getattr(data, "column_names", []), _as_array(data)
    if array.ndim not in (1, 2):
        kind = f"an object of type {type(data).__name__}"
        shape = f"an array of {array.ndim} dimensions" if array.ndim else kind
        raise InvalidArgumentError(
            f"got {shape}; give a row or a dense table of rows, held in memory", "INVALID_DATA"
        )
    rows, names = array if array.ndim == 2 else array[None], tuple(map(str, labels))
    rows = rows if rows.dtype in _FLOATS else _floats(rows, names)
    if set(labels) == set(range(len(labels))):
        # Labels that count from 0 are positions, and not names.
        rows, names = rows if labels == sorted(labels) else rows[:, np.argsort(labels)], ()
    return Table(rows, names, array.ndim == 1, frame)


def holds_batches(data: Any) -> bool:
    """Whether `data` yields rows or batches one by one, and is not itself a table."""
    if isinstance(data, list | tuple):
        return bool(data) and _is_batch(data[0])
    if hasattr(data, "shape") or isinstance(data, Mapping | Sequence):
        return False
    return isinstance(data, Iterable | AsyncIterable)


def is_pandas(data: object) -> bool:
    return _is_from(data, "pandas", "DataFrame") or _is_from(data, "pandas", "Series")


def is_polars(data: object) -> bool:
    return _is_from(data, "polars", "DataFrame")


def _is_from(data: object, library: str, kind: str) -> bool:
    # A library that was never imported cannot have made the data, so none is imported here.
    return isinstance(data, getattr(sys.modules.get(library), kind, ()))


def _is_batch(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and isinstance(item[0], list | tuple | np.ndarray | Mapping)
    return len(getattr(item, "shape", ())) == 2


def _stacked(tables: Sequence[Table]) -> Table:
    columns = tables[0].columns
    orders = (table.columns.order_for(columns) for table in tables)
    parts = [t.rows if o is None else t.rows[:, o] for t, o in zip(tables, orders, strict=True)]
    return Table(np.concatenate(parts), columns.names)


def _from_pandas(data: Any, names: Sequence[object]) -> Any:
    dtypes = set(data.dtypes) if data.ndim == 2 else {data.dtype}
    if all(dtype.kind in "fiub" for dtype in dtypes):
        if len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype):
            return data.to_numpy()
        return data.to_numpy(np.float64, na_value=np.nan)
    if data.ndim == 2:
        _refuse_columns(names, [t.kind in "fiub" or t == np.dtype(object) for t in data.dtypes])
    return data.to_numpy(object, na_value=np.nan)


def _from_mapping(data: Mapping[Any, Any]) -> Any:
    kinds = [getattr(getattr(value, "dtype", None), "kind", "O") for value in data.values()]
    _refuse_columns(list(data), [kind in "fiubO" for kind in kinds])
    indexes = {name: value.index for name, value in data.items() if is_pandas(value)}
    first: Any = next(iter(indexes.values()), None)
    if others := [name for name, index in indexes.items() if not index.equals(first)]:
        raise InvalidArgumentError(
            f"these columns have another index than the first: {quote_some(others)}; "
            "line them up in a DataFrame",
            "INVALID_DATA",
        )
    return _as_array(list(data.values())).T


def _from_polars(frame: Any) -> Any:
    polars = sys.modules["polars"]
    if len(dtypes := set(frame.dtypes)) == 1 and dtypes.pop().is_float():
        return frame.to_numpy()
    usable = [t.is_numeric() or t in (polars.Boolean, polars.Null) for t in frame.dtypes]
    _refuse_columns(frame.columns, usable)
    return frame.cast(polars.Float64).to_numpy()


def _refuse_columns(names: Sequence[object], usable: Sequence[bool]) -> None:
    if others := [name for name, ok in zip(names, usable, strict=True) if not ok]:
        raise InvalidArgumentError(
            f"these columns do not hold real numbers: {quote_some(others)}", "INVALID_DATA"
        )


def _as_array(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, data.data)
    if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
        data = [_as_array(row) for row in data]
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InvalidArgumentError(
            f"the rows must all have the same length: {error}", "INVALID_DATA"
        ) from None
    # NumPy turns every cell to text if one is, which would hide the one at fault.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def _floats(rows: Any, names: Names) -> Floats:
    if rows.dtype.kind == "O":
        for (row, column), value in np.ndenumerate(rows):
            if not isinstance(value, Real | Decimal | np.bool_ | None):
                name = f" ({quote(names[column])})" if names else ""
                raise InvalidArgumentError(
                    f"row {row}, column {column}{name} is {quote(value)}, not a real number",
                    "INVALID_DATA",
                )
    elif rows.dtype.kind not in "fiub":
        raise InvalidArgumentError(
            f"got values of type {rows.dtype}; only real numbers can be used", "INVALID_DATA"
        )
    is_single = rows.dtype.kind == "f" and rows.dtype.itemsize == 4
    try:
        floats: Floats = rows.astype(np.float32 if is_single else np.float64)
    except OverflowError as error:
        raise InvalidArgumentError(f"a value is too large: {error}", "INVALID_VALUE") from None
    return floats
