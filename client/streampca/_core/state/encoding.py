"""The one encoding of rows and moments, as named numbers and arrays.

The store, model files, pickles and the wire all use it. The names are part of their formats.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streampca._core.arrays import Array
from streampca._core.errors import quote
from streampca._core.limits import check_state
from streampca._core.state.accumulator import Data
from streampca._core.state.batch import Batch
from streampca._core.state.calibration_rows import CalibrationRows, SavedCalibration
from streampca._core.state.moments import Moments
from streampca._core.state.scatter import DenseScatter, FactoredScatter, Scatter, most_factor_rows

Fields = Mapping[str, Any]


def encode(data: Data) -> dict[str, Any]:
    if isinstance(data, Batch):
        return {"rows": data.rows, "weights": data.weights}
    scatter, kept = data.scatter.values, data.calibration_rows
    return {
        "n_samples": data.n_samples,
        "total_weight": data.total_weight,
        "squared_weight": data.squared_weight,
        "mean": data.mean,
        "mean_remainder": data.mean_remainder,
        "is_factored": is_factored(data),
        # The rows of the factor, or those of the matrix's lower triangle.
        "scatter": scatter if is_factored(data) else lower_triangle(data.scatter),
        "recent": kept.recent,
        "recent_weights": kept.recent_weights,
        "sample": kept.sample,
        "sample_keys": kept.sample_keys,
        **_encode_calibration(kept.saved),
    }


def decode(fields: Fields) -> Data:
    return Batch(fields["rows"], fields["weights"]) if "rows" in fields else decode_moments(fields)


def decode_moments(fields: Fields) -> Moments:
    """Raises ValueError for a field that is absent, or has the wrong type or shape."""
    mean = array_in(fields, "mean", None)
    width, n_samples = len(mean), value_in(fields, "n_samples", int)
    check_state(n_samples, width)
    return Moments(
        n_samples,
        float(value_in(fields, "total_weight", float, int)),
        float(value_in(fields, "squared_weight", float, int)),
        mean,
        array_in(fields, "mean_remainder", width),
        _decode_scatter(fields, n_samples, width),
        CalibrationRows(
            array_in(fields, "recent", None, width),
            array_in(fields, "recent_weights", None),
            array_in(fields, "sample", None, width),
            array_in(fields, "sample_keys", None),
            _decode_calibration(fields, width),
        ),
    )


def is_factored(moments: Moments) -> bool:
    return isinstance(moments.scatter, FactoredScatter)


def lower_triangle(scatter: Scatter) -> Array:
    """`scatter` as it is encoded when `is_factored` is false."""
    matrix = scatter.matrix()
    return matrix[np.tri(len(matrix), dtype=np.bool_)]


def diagonal_of(triangle: Array, width: int) -> Array:
    diagonal: Array = triangle[np.arange(1, width + 1).cumsum() - 1]
    return diagonal


def scatter_shape(n_samples: int, n_features: int) -> tuple[bool, tuple[int, ...]]:
    """`is_factored`, and the shape of `scatter`, in the smaller form for this many whole rows."""
    if n_samples <= n_features:
        return True, (n_samples - 1, n_features)
    return False, (n_features * (n_features + 1) // 2,)


def value_in(fields: Fields, name: str, *kinds: type) -> Any:
    if type(value := fields.get(name)) not in kinds:
        raise ValueError(f"its {name} is {quote(value)}")
    return value


def array_in(fields: Fields, name: str, *shape: int | None) -> Array:
    """The array of this name and shape, where None allows any length."""
    if not isinstance(array := fields.get(name), np.ndarray):
        raise ValueError(f"it has no {name}")
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(want not in (None, have) for want, have in sizes):
        raise ValueError(f"its {name} has the shape {array.shape}")
    return array


def _encode_calibration(saved: SavedCalibration | None) -> dict[str, Any]:
    if saved is None:
        return {}
    fields = {"calibrated_on": saved.n_rows, "slow_factor": saved.slow_factor, "tails": saved.tails}
    trimmed = encode(saved.trimmed) if saved.trimmed else {}
    return fields | {f"trimmed_{name}": value for name, value in trimmed.items()}


def _decode_calibration(fields: Fields, width: int) -> SavedCalibration | None:
    if "calibrated_on" not in fields:
        return None
    arrays = array_in(fields, "slow_factor", None, width), array_in(fields, "tails", None, 3)
    trimmed = None
    if "trimmed_n_samples" in fields:
        array_in(fields, "trimmed_mean", width)
        trimmed = decode_moments({n: fields.get(f"trimmed_{n}") for n in encode(Moments.empty(1))})
    return SavedCalibration(value_in(fields, "calibrated_on", int), *arrays, trimmed)


def _decode_scatter(fields: Fields, n_samples: int, width: int) -> Scatter:
    if value_in(fields, "is_factored", bool):
        # Stores of format 1 hold the factor flat.
        is_flat = np.ndim(fields.get("scatter", ())) == 1
        shape = (None,) if is_flat else (None, width)
        factor = array_in(fields, "scatter", *shape).reshape(-1, width)
        if len(factor) > most_factor_rows(width):
            raise ValueError(f"its scatter has {len(factor):,} rows, too many for a factor")
        return FactoredScatter(factor)
    check_state(width, width)
    packed = array_in(fields, "scatter", width * (width + 1) // 2)
    matrix, lower = np.empty((width, width)), np.tri(width, dtype=np.bool_)
    matrix[lower] = matrix.T[lower] = packed
    return DenseScatter(matrix)
