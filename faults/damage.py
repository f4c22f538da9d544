"""Spoils a plausible call: its fields, its bytes, the order of its messages, or a file inside."""

import json
import random
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import Message

from faults.plausible import N_ROWS, Composer, assign, is_list
from faults.stock import MODELS, NAMES, Stock
from streampca.v1 import pca_pb2 as pb

_REALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 0.5, 1.0, 5e-324, 1e-200, 1e30, 1e100, 1.7e308]
_TEXTS = ["", " ", " x", "\0", "a\0b", "\n", "\u202e", "😀" * 256, "x" * 257, "é" * 20_000]
_TEXTS += ["latest", "../x", "%", "%s", "%(_id)s", "'; --", "00", "FF", "a", *MODELS]
_COUNTS = [0, 1, 2, 3, 4, 7, 100, 101, 4097, 131_073, 2**31 - 1, 2**31, 2**32 - 1]
_LARGE_COUNTS = [*_COUNTS, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
_AWKWARD: dict[int, list[Any]] = {
    FieldDescriptor.CPPTYPE_DOUBLE: _REALS,
    FieldDescriptor.CPPTYPE_STRING: _TEXTS,
    FieldDescriptor.CPPTYPE_UINT32: _COUNTS,
    FieldDescriptor.CPPTYPE_UINT64: _LARGE_COUNTS,
    FieldDescriptor.CPPTYPE_ENUM: [0, 1, 2, 3, 99, -1],
    FieldDescriptor.CPPTYPE_BOOL: [True, False],
}
_JSON: list[Any] = [*_REALS, *_LARGE_COUNTS, *_TEXTS[:6], -1, 10**400, None, True, False, {}]
_JSON += [[], [None], ["a"], ["a", "a", "b"], ["", ""], ["a", "b", "\ud800"], "\ud800", "impute"]
_LONG_LIST = 2000


class Vandal:
    def __init__(self, seed: int, stock: Stock) -> None:
        self._rng = random.Random(seed)
        self._composer = Composer(self._rng, stock)

    def call(self, rpc: MethodDescriptor) -> tuple[str, list[bytes]]:
        """What was damaged, and the call's messages as bytes."""
        rng, messages = self._rng, self._composer.call(rpc)
        kind = rng.choices(["fields", "bytes", "order"], [7, 2, 1])[0]
        if rpc.name == "ImportModel" and rng.random() < 0.7:
            kind, messages[-1].data = "file", self._damaged_file(messages[-1].data)
        if kind == "fields":
            for _ in range(rng.choice([1, 1, 2, 3])):
                self._damage(rng.choice(messages))
        data = [message.SerializeToString() for message in messages]
        if kind == "bytes":
            index = rng.randrange(len(data))
            data[index] = self._garbled(data[index])
        if kind == "order":
            data = rng.choices([*data, b""], k=rng.randint(0, len(data) + 2))
        return kind, data

    def _damage(self, root: Message) -> None:
        rng = self._rng
        message = rng.choice([each for each in within(root) if each.DESCRIPTOR.fields])
        field: Any = rng.choice(message.DESCRIPTOR.fields)
        value = getattr(message, field.name)
        if isinstance(message, pb.Matrix) and rng.random() < 0.5:
            # Only a matrix whose shape suits its data reaches the arithmetic.
            rows = self._damaged_array(np.arange(N_ROWS * len(NAMES)).reshape(N_ROWS, -1) ** 0.5)
            count, width = np.atleast_2d(rows).shape
            message.CopyFrom(pb.Matrix(rows=count, columns=width, values=rows.ravel()))
        elif rng.random() < 0.1:
            message.ClearField(field.name)
        elif isinstance(value, Message):
            self._composer.set_field(message, field)
            if field.message_type.fields:
                self._damage(value)
        elif isinstance(value, bytes):
            reals = self._damaged_array(np.frombuffer(value, count=len(value) // 8)).tobytes()
            assign(message, field, rng.choice([reals, reals, self._garbled(value)]))
        elif is_list(value) and value and rng.random() < 0.6:
            value[rng.randrange(len(value))] = rng.choice(_AWKWARD[field.cpp_type])
        else:
            count = rng.choice([1, len(NAMES), N_ROWS, _LONG_LIST]) if is_list(value) else 1
            pool = _AWKWARD[field.cpp_type][: 5 if count == _LONG_LIST else None]
            assign(message, field, rng.choices(pool, k=count))

    def _damaged_array(self, array: Any) -> Any:
        rng, array = self._rng, array.copy()
        match rng.randrange(5):
            case 0 | 1 if array.size:
                array.flat[rng.randrange(array.size)] = rng.choice(_REALS)
            case 2:
                array[rng.choice([np.s_[:], np.s_[:1], np.s_[..., :1]])] = rng.choice(_REALS)
            case 3:
                with np.errstate(all="ignore"):
                    array *= rng.choice(_REALS)
            case _:
                shape = list(array.shape)
                shape[rng.randrange(len(shape))] = rng.choice([0, 1, 2, 4, 7, 50])
                array = np.resize(array, shape)
        return array

    def _damaged_file(self, file: bytes) -> bytes:
        """Packed anew, since the zip file's checksums would stop any cruder damage."""
        rng, arrays = self._rng, dict(np.load(BytesIO(file)))
        header = json.loads(arrays.pop("header").tobytes())
        if rng.random() < 0.5:
            part = rng.choice([header, header, header["options"]])
            part[rng.choice(list(part))] = rng.choice(_JSON)
        else:
            name = rng.choice(list(arrays))
            arrays[name] = self._damaged_array(arrays[name])
        text = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez(packed := BytesIO(), header=text, **arrays)
        return packed.getvalue()

    def _garbled(self, data: bytes) -> bytes:
        rng = self._rng
        at, noise = rng.randint(0, len(data)), rng.randbytes(rng.randint(1, 12))
        return rng.choice(
            [
                data[:at],
                data[:at] + noise + data[at:],
                data[:at] + noise[:1] + data[at + 1 :],
                rng.randbytes(rng.randint(1, 200)),
                # A length far beyond the message, and groups nested deeper than any parser goes.
                data + b"\x0a\xff\xff\xff\xff\x07",
                data + b"\x7b" * 500,
            ]
        )


def within(message: Message) -> Iterator[Message]:
    """The message, and every one inside it."""
    yield message
    for _, value in message.ListFields():
        if isinstance(value, Message):
            yield from within(value)
