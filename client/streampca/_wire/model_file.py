"""A model's whole state as an .npz file: one JSON header and a few float64 arrays.

Nothing is unpickled or decompressed, and no array is allocated that the file does not hold in full.
"""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from io import SEEK_END
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from streampca._core.arrays import Array
from streampca._core.columns import Columns
from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError, quote
from streampca._core.limits import MAX_STATE_BYTES, check_name, check_state
from streampca._core.options import DEFAULTS, Options
from streampca._core.state import Moments
from streampca._core.state.calibration_rows import CalibrationRows
from streampca._core.state.moments import unpack_scatter

FORMAT, VERSION = "streampca-model", 1
# The scatter, the components and the dormant components can each be as large as a state.
MAX_FILE_BYTES = 4 * MAX_STATE_BYTES


class Position(NamedTuple):
    """Where a series stands: its last rows, and which of its recent rows raised an alarm."""

    history: Array
    recent_alarms: Array


@dataclass(frozen=True, slots=True, eq=False)
class Contents:
    """Without components, the model takes those of a Fit."""

    options: Options
    columns: Columns
    moments: Moments
    components: Array
    dormant: Array
    series: Mapping[str, Position] = field(default_factory=dict)
    model_id: str = ""
    revision: int = 0


def write(file: IO[bytes], contents: Contents) -> None:
    moments = contents.moments
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model_id": contents.model_id,
        "revision": contents.revision,
        # JSON has no infinity.
        "options": asdict(contents.options) | {"half_life": contents.options.forgetting},
        "n_columns": contents.columns.count,
        "feature_names": contents.columns.names,
        "n_samples": moments.n_samples,
        "total_weight": moments.total_weight,
        "squared_weight": moments.squared_weight,
        "is_factored": moments.is_factored,
        "series": list(contents.series),
    }
    arrays: dict[str, Any] = {
        "mean": moments.mean,
        "mean_remainder": moments.mean_remainder,
        "scatter": moments.scatter if moments.is_factored else moments.packed_scatter(),
        "components": contents.components,
        "dormant": contents.dormant,
        **asdict(moments.calibration_rows),
    }
    for index, position in enumerate(contents.series.values()):
        arrays |= {f"{name}_{index}": array for name, array in position._asdict().items()}
    arrays = {name: np.ascontiguousarray(array, "<f8") for name, array in arrays.items()}
    text = json.dumps(header, ensure_ascii=False).encode()
    np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


def check(file: IO[bytes]) -> None:
    """Refuse a foreign or newer file by its header alone."""
    with _opened(file):
        pass


def read(file: IO[bytes]) -> Contents:
    """Checks types and shapes. Whether the numbers could come from rows is left to the server."""
    with _opened(file) as archive:
        names = tuple(archive.texts("feature_names"))
        columns = Columns(archive.value("n_columns", int), names)
        columns.check()
        options = Options(**archive.value("options", dict)).over(DEFAULTS)
        options.check_fits(columns.count)
        width = options.n_features(columns.count)
        series = {}
        for index, name in enumerate(archive.texts("series")):
            if name:
                check_name("series", name)
            series[name] = Position(
                archive.array(f"history_{index}", None, columns.count),
                archive.array(f"recent_alarms_{index}", None),
            )
        return Contents(
            options,
            columns,
            _read_moments(archive, width),
            archive.array("components", None, width),
            archive.array("dormant", None, width),
            series,
            archive.value("model_id", str),
            archive.value("revision", int),
        )


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ResourceExhaustedError(
            f"got {n_bytes:,} bytes; a model file has at most {MAX_FILE_BYTES:,}", "STATE_LIMIT"
        )


def damaged(fault: object) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"this is not a streampca model file, or it is damaged: {fault}", "INVALID_MODEL_FILE"
    )


class _Archive:
    def __init__(self, members: zipfile.ZipFile, n_bytes: int) -> None:
        self._members, self._unread = members, n_bytes
        self.header = json.loads(self.array("header", None, dtype="u1").tobytes())
        if not isinstance(self.header, dict) or self.header.get("format") != FORMAT:
            raise ValueError(f"its header does not name the format {FORMAT!r}")

    def value(self, name: str, *kinds: type) -> Any:
        if type(value := self.header.get(name)) not in kinds:
            raise ValueError(f"its {name} is {quote(value)}")
        return value

    def texts(self, name: str) -> list[str]:
        values: list[str] = self.value(name, list)
        if not all(isinstance(value, str) for value in values):
            raise ValueError(f"its {name} are not all text")
        return values

    def array(self, name: str, *wanted: int | None, dtype: str = "<f8") -> Array:
        """The array of this name and shape, where None allows any length."""
        try:
            member = self._members.getinfo(f"{name}.npy")
        except KeyError:
            raise ValueError(f"it has no {name}") from None
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"its {name} is compressed")
        with self._members.open(member) as stream:
            npy.read_magic(stream)
            shape, _, found = npy.read_array_header_1_0(stream)
            if (
                found != dtype
                or len(shape) != len(wanted)
                or any(want not in (None, have) for want, have in zip(wanted, shape, strict=True))
            ):
                raise ValueError(f"its {name} is an array of {found} with the shape {shape}")
            size = stream.tell() + math.prod(shape) * found.itemsize
            self._unread -= size
            if size != member.file_size or self._unread < 0:
                raise ValueError(f"its {name} does not hold the {size:,} bytes that it declares")
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[_Archive]:
    check_size(n_bytes := file.seek(0, SEEK_END))
    try:
        with zipfile.ZipFile(file) as members:
            archive = _Archive(members, n_bytes)
            if (version := archive.value("version", int)) == VERSION:
                yield archive
                return
    except (ResourceExhaustedError, MemoryError):
        raise
    # zipfile, json and NumPy's header parser raise a dozen kinds between them.
    except Exception as error:
        raise damaged(str(error)[:300] or "it ends early") from None
    raise InvalidArgumentError(
        f"the model file has format {quote(version)}, and this release reads format {VERSION}; "
        "import it with the release that wrote it, or a later one",
        "MODEL_FILE_VERSION",
    )


def _read_moments(archive: _Archive, width: int) -> Moments:
    if (n_samples := archive.value("n_samples", int)) < 1:
        raise ValueError(f"its n_samples is {quote(n_samples)}")
    check_state(n_samples, width)
    if archive.value("is_factored", bool):
        scatter = archive.array("scatter", None, width)
        if len(scatter) >= min(n_samples, width):
            raise ValueError(f"its scatter has {len(scatter):,} rows, too many for a factor")
    else:
        check_state(width, width)
        packed = archive.array("scatter", width * (width + 1) // 2)
        scatter = unpack_scatter(packed, width, is_factored=False)
    return Moments(
        n_samples,
        float(archive.value("total_weight", float, int)),
        float(archive.value("squared_weight", float, int)),
        archive.array("mean", width),
        archive.array("mean_remainder", width),
        scatter,
        CalibrationRows(
            archive.array("recent", None, width),
            archive.array("recent_weights", None),
            archive.array("sample", None, width),
            archive.array("sample_keys", None),
        ),
    )
