"""Named numbers and arrays to bytes and back.

A record is the length of a JSON header, the header, then its arrays as little-endian float64.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

Record = Mapping[str, Any]


def encode(record: Record) -> list[memoryview]:
    """Pieces that make up the bytes, without a copy of the arrays."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in record.items() if name not in arrays}
    header = json.dumps([values, {name: array.shape for name, array in arrays.items()}]).encode()
    header += b" " * (-len(header) % 8)  # Keeps the arrays aligned.
    return [
        memoryview(len(header).to_bytes(8, "little") + header),
        *(np.ascontiguousarray(a, "<f8").ravel().view(np.uint8).data for a in arrays.values()),
    ]


def decode(data: bytes) -> Record:
    """Raises ValueError if the bytes are not a whole record."""
    offset = 8 + int.from_bytes(data[:8], "little")
    record, shapes = json.loads(data[8:offset])
    for name, shape in shapes.items():
        record[name] = np.frombuffer(data, "<f8", math.prod(shape), offset).reshape(shape)
        offset += record[name].nbytes
    return dict(record)
