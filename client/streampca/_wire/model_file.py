"""A model's whole state as an .npz file: one JSON header and a few float64 arrays.

Nothing is unpickled or decompressed, and no array is allocated that the file does not hold in full.
"""

import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import SEEK_END
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from streampca._core.arrays import Array
from streampca._core.columns import Columns
from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError, quote
from streampca._core.limits import MAX_STATE_BYTES, check_name
from streampca._core.options import DEFAULTS, Options
from streampca._core.preprocessing import SeriesState
from streampca._core.state import Moments
from streampca._core.state.encoding import Fields, array_in, decode_moments, encode, value_in

FORMAT, VERSION = "streampca-model", 2
# The scatter, the components and the dormant components can each be as large as a state.
MAX_FILE_BYTES = 4 * MAX_STATE_BYTES


@dataclass(frozen=True, slots=True, eq=False)
class ModelFile:
    """Without components, the model takes those of a Fit."""

    options: Options
    columns: Columns
    moments: Moments
    components: Array
    dormant: Array
    series: Sequence[SeriesState] = ()
    model_id: str = ""
    revision: int = 0


def write(file: IO[bytes], contents: ModelFile) -> None:
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "model_id": contents.model_id,
        "revision": contents.revision,
        # JSON has no infinity.
        "options": {n: None if v == math.inf else v for n, v in contents.options.given().items()},
        "n_columns": contents.columns.count,
        "feature_names": contents.columns.names,
        "series": [each.name for each in contents.series],
        "components": contents.components,
        "dormant": contents.dormant,
        **encode(contents.moments),
    }
    for index, each in enumerate(contents.series):
        fields |= {f"history_{index}": each.history, f"recent_alarms_{index}": each.recent_alarms}
    arrays: dict[str, Any] = {
        name: np.ascontiguousarray(value, "<f8")
        for name, value in fields.items()
        if isinstance(value, np.ndarray)
    }
    header = {name: value for name, value in fields.items() if name not in arrays}
    text = json.dumps(header, ensure_ascii=False).encode()
    np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


def check(file: IO[bytes]) -> None:
    """Refuse a foreign or newer file by its header alone."""
    with _opened(file):
        pass


def read(file: IO[bytes]) -> ModelFile:
    """Checks types and shapes. Whether the numbers could come from rows is left to the server."""
    with _opened(file) as fields:
        columns = Columns(value_in(fields, "n_columns", int), _texts(fields, "feature_names"))
        columns.check()
        options = Options(**value_in(fields, "options", dict)).over(DEFAULTS)
        options.check_fits(columns.count)
        width = options.n_features(columns.count)
        if (n_samples := value_in(fields, "n_samples", int)) < 1:
            raise ValueError(f"its n_samples is {quote(n_samples)}")
        array_in(fields, "mean", width)
        series = {}
        for index, name in enumerate(_texts(fields, "series")):
            if name:
                check_name("series", name)
            history = array_in(fields, f"history_{index}", None, columns.count)
            series[name] = SeriesState(
                name, history, array_in(fields, f"recent_alarms_{index}", None)
            )
        return ModelFile(
            options,
            columns,
            decode_moments(fields),
            array_in(fields, "components", None, width),
            array_in(fields, "dormant", None, width),
            list(series.values()),
            value_in(fields, "model_id", str),
            value_in(fields, "revision", int),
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


def _texts(fields: Fields, name: str) -> tuple[str, ...]:
    values = tuple(value_in(fields, name, list))
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"its {name} are not all text")
    return values


class _Archive(dict[str, Any]):
    """The header's values by name. `get` also finds arrays, and reads each when it is asked for."""

    def __init__(self, members: zipfile.ZipFile, n_bytes: int) -> None:
        self._members, self._unread = members, n_bytes
        if (text := self._read("header", "u1")) is None:
            raise ValueError("it has no header")
        header = json.loads(text.tobytes())
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError(f"its header does not name the format {FORMAT!r}")
        super().__init__(header)

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self and (array := self._read(name, "<f8")) is not None:
            self[name] = array
        return super().get(name, default)

    def _read(self, name: str, dtype: str) -> Array | None:
        try:
            member = self._members.getinfo(f"{name}.npy")
        except KeyError:
            return None
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"its {name} is compressed")
        with self._members.open(member) as stream:
            npy.read_magic(stream)
            shape, _, found = npy.read_array_header_1_0(stream)
            if found != dtype:
                raise ValueError(f"its {name} is an array of {found}")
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
            if 1 <= (version := value_in(archive, "version", int)) <= VERSION:
                yield archive
                return
    except (ResourceExhaustedError, MemoryError):
        raise
    # zipfile, json and NumPy's header parser raise a dozen kinds between them.
    except Exception as error:
        raise damaged(str(error)[:300] or "it ends early") from None
    raise InvalidArgumentError(
        f"the model file has format {quote(version)}, and this release reads up to {VERSION}; "
        "import it with the release that wrote it, or a later one",
        "MODEL_FILE_VERSION",
    )
