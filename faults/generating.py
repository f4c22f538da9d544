"""Requests for any RPC, made from its descriptor: first plausible, and then damaged.

A request has to be nearly right to get past the first checks, so known field names get sensible
values. Any other field gets one by its type, so a new RPC needs no change here.
"""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from streampca.v1 import pca_pb2 as pb

NAMES = ["a", "b", "c"]
TAG = "kept"
# The models that requests are aimed at, with their options.
MODELS: dict[str, dict[str, Any]] = {
    "plain": {},
    "scaled": {"n_components": 2, "standardize": True, "whiten": True},
    "lagged": {"n_components": 2, "lags": 1, "half_life": 500},
    "imputing": {"n_components": 2, "missing": "impute"},
}
_REALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 0.5, 1.0, 5e-324, 1e-200, 1e30, 1e100, 1.7e308]
_TEXTS = ["", " ", " x", "\0", "a\0b", "\n", "\u202e", "😀" * 256, "x" * 257, "é" * 20_000]
_TEXTS += ["latest", "../x", "%", "%s", "%(_id)s", "'; --", "00", "FF", "a", *MODELS]
_COUNTS = [0, 1, 2, 3, 4, 7, 100, 101, 4097, 131_073, 2**31 - 1, 2**31, 2**32 - 1]
_LARGE_COUNTS = [*_COUNTS, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
_HOSTILE: dict[int, list[Any]] = {
    FieldDescriptor.CPPTYPE_DOUBLE: _REALS,
    FieldDescriptor.CPPTYPE_FLOAT: _REALS,
    FieldDescriptor.CPPTYPE_STRING: _TEXTS,
    FieldDescriptor.CPPTYPE_UINT32: _COUNTS,
    FieldDescriptor.CPPTYPE_UINT64: _LARGE_COUNTS,
    FieldDescriptor.CPPTYPE_INT32: [0, 1, -1, 2**31 - 1, -(2**31)],
    FieldDescriptor.CPPTYPE_INT64: [0, 1, -1, 2**63 - 1, -(2**63)],
    FieldDescriptor.CPPTYPE_ENUM: [0, 1, 2, 3, 99, -1],
    FieldDescriptor.CPPTYPE_BOOL: [True, False],
}
_ROWS = 5


class Generator:
    def __init__(self, seed: int) -> None:
        self._rng, self._numbers = random.Random(seed), np.random.default_rng(seed)

    def request(self, rpc: MethodDescriptor) -> tuple[str, list[bytes]]:
        """The kind of damage done, and the call's messages as bytes."""
        rng, messages = self._rng, self._plausible_call(rpc)
        kind = rng.choices(["fields", "bytes", "order"], [7, 2, 1])[0]
        if kind == "fields":
            for _ in range(rng.randint(1, 3)):
                self._damage(rng.choice(messages))
        data = [message.SerializeToString() for message in messages]
        if kind == "bytes":
            index = rng.randrange(len(data))
            data[index] = self._garbled(data[index])
        if kind == "order":
            data = rng.choices([*data, b""], k=rng.randint(0, len(data) + 2))
        return kind, data

    def _plausible_call(self, rpc: MethodDescriptor) -> list[Message]:
        kind = GetMessageClass(rpc.input_type)
        # A stream's messages are the choices of its oneof, in the order that they are declared.
        oneofs = [each.fields for each in rpc.input_type.oneofs if len(each.fields) > 1]
        steps = oneofs[0] if rpc.client_streaming and oneofs else [None]
        messages = []
        for step in steps:
            messages.append(message := kind())
            if step is None:
                self._fill(message)
            else:
                self._set_plausible(message, step)
        return messages

    def _fill(self, message: Any) -> None:
        rng = self._rng
        if isinstance(message, pb.Matrix):
            message.rows, message.columns = _ROWS, len(NAMES)
            values = self._numbers.normal(size=_ROWS * len(NAMES))
            if rng.random() < 0.5:
                message.values.extend(values)
            else:
                message.data_type, message.data = pb.DATA_TYPE_FLOAT64, values.tobytes()
            return
        if isinstance(message, pb.Moments):
            message.n_samples = message.total_weight = _ROWS
            message.mean.extend(self._numbers.normal(size=len(NAMES)))
            message.scatter = np.eye(len(NAMES))[np.tril_indices(len(NAMES))].tobytes()
            return
        fields = message.DESCRIPTOR.fields_by_name
        data = "moments" if "moments" in fields and rng.random() < 0.4 else "rows"
        usual = {"model_id", "source_ids", "scores", "replace", "n_components", data}
        for name, field in fields.items():
            if rng.random() < (1 if name in usual else 0.3 if name in ("tag", "learning") else 0.1):
                self._set_plausible(message, field)

    def _set_plausible(self, message: Any, field: Any) -> None:
        if _holds_one_message(message, field):
            getattr(message, field.name).SetInParent()
            self._fill(getattr(message, field.name))
            return
        rng = self._rng
        known = {
            "model_id": rng.choice([*MODELS, "new"]),
            "source_ids": rng.sample(list(MODELS), rng.randint(1, 2)),
            "tag": rng.choice([TAG, "latest"]),
            "feature_names": rng.sample(NAMES, len(NAMES)),
            "weights": [2.0] * _ROWS,
            "n_components": 2,
            "false_alarm_rate": 0.01,
        }
        if field.name in known:
            _assign(message, field, known[field.name])
        elif field.type == FieldDescriptor.TYPE_STRING:
            _assign(message, field, f"name-{rng.getrandbits(32)}")
        elif field.type != FieldDescriptor.TYPE_BYTES and field.message_type is None:
            _assign(message, field, 1)

    def _damage(self, root: Message) -> None:
        rng = self._rng
        message = rng.choice([each for each in _within(root) if each.DESCRIPTOR.fields])
        field: Any = rng.choice(message.DESCRIPTOR.fields)
        value = getattr(message, field.name)
        if rng.random() < 0.1:
            message.ClearField(field.name)
        elif _holds_one_message(message, field):
            self._set_plausible(message, field)
            if field.message_type.fields:
                self._damage(value)
        elif field.type == FieldDescriptor.TYPE_BYTES:
            reals = np.array(
                rng.choices(_REALS, k=len(value) // 8 if isinstance(value, bytes) else 1)
            )
            _assign(message, field, rng.choice([reals.tobytes(), self._garbled(reals.tobytes())]))
        elif field.message_type is not None:
            message.ClearField(field.name)
        elif _is_list(value) and value and rng.random() < 0.6:
            value[rng.randrange(len(value))] = rng.choice(_HOSTILE[field.cpp_type])
        else:
            count = rng.choice([1, len(NAMES), _ROWS, 2000]) if _is_list(value) else 1
            pool = _HOSTILE[field.cpp_type] if count < 2000 else _HOSTILE[field.cpp_type][:5]
            _assign(message, field, rng.choices(pool, k=count))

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


def _within(message: Message) -> Iterator[Message]:
    yield message
    for _, value in message.ListFields():
        if isinstance(value, Message):
            yield from _within(value)


def _holds_one_message(message: Message, field: FieldDescriptor) -> bool:
    return isinstance(getattr(message, field.name), Message)


def _is_list(value: object) -> bool:
    return hasattr(value, "extend")


def _assign(message: Message, field: FieldDescriptor, value: Any) -> None:
    values = value if isinstance(value, list) else [value]
    if _is_list(held := getattr(message, field.name)):
        held[:] = values
    else:
        setattr(message, field.name, values[0])
