"""Calls of any RPC, made from its descriptor, that a server holding the stock mostly accepts.

A request has to be nearly right to get past the first checks, so known field names get sensible
values. Any other field gets one by its type, so a new RPC seldom needs a change here.
"""

import random
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from faults.stock import MODELS, NAMES, TAG, Stock
from streampca._core.options import DEFAULTS
from streampca._core.state import Batch, summarize
from streampca._wire.chunks import write_whole
from streampca.v1 import pca_pb2 as pb

N_ROWS = 5
_DATA_TYPES = pb.DATA_TYPE_UNSPECIFIED, pb.DATA_TYPE_FLOAT32, pb.DATA_TYPE_FLOAT64
_USUAL = {"model_id", "source_ids", "scores", "replace"}
_COMMON = {"tag", "learning", "options", "revision"}


class Composer:
    def __init__(self, rng: random.Random, stock: Stock) -> None:
        self._rng, self._stock = rng, stock
        self._numbers = np.random.default_rng(rng.getrandbits(64))

    def call(self, rpc: MethodDescriptor) -> list[Any]:
        kind = GetMessageClass(rpc.input_type)
        if not rpc.client_streaming:
            self._fill(request := kind())
            return [request]
        # A stream's messages are the choices of its oneof, in the order that they are declared.
        steps = list(rpc.input_type.oneofs[0].fields)
        if steps[0].name != "header":
            steps = self._rng.choices(steps, k=2)
        elif steps[1].message_type and self._rng.random() < 0.3:
            steps.insert(1, steps[1])
        messages = [kind() for _ in steps]
        for message, step in zip(messages, steps, strict=True):
            self.set_field(message, step)
        return messages

    def set_field(self, message: Any, field: Any) -> None:
        rng = self._rng
        if field.name == "moments":
            rows = self._numbers.normal(size=(rng.choice([2, N_ROWS, 40]), len(NAMES)))
            write_whole(message, summarize(Batch(rows)), DEFAULTS)
        elif isinstance(inner := getattr(message, field.name), Message):
            inner.SetInParent()
            self._fill(inner)
        elif (value := self._value(message, field)) is not None:
            assign(message, field, value)

    def _fill(self, message: Any) -> None:
        rng = self._rng
        if isinstance(message, pb.Matrix):
            message.rows, message.columns = N_ROWS, len(NAMES)
            values = self._numbers.normal(size=N_ROWS * len(NAMES))
            message.data_type = rng.choice(_DATA_TYPES)
            if message.data_type == pb.DATA_TYPE_UNSPECIFIED:
                message.values.extend(values)
            else:
                is_short = message.data_type == pb.DATA_TYPE_FLOAT32
                message.data = values.astype("<f4" if is_short else "<f8").tobytes()
            return
        fields = message.DESCRIPTOR.fields_by_name
        data = "moments" if "moments" in fields and rng.random() < 0.4 else "rows"
        for name, field in fields.items():
            chance = 1 if name in _USUAL or name == data else 0.3 if name in _COMMON else 0.1
            if rng.random() < chance:
                self.set_field(message, field)

    def _value(self, message: Any, field: Any) -> Any:
        rng, model_id = self._rng, getattr(message, "model_id", "")
        known = {
            "model_id": rng.choice([*MODELS, "new"]),
            "source_ids": rng.sample(list(MODELS), rng.randint(1, 2)),
            "tag": rng.choice([TAG, "latest"]),
            "feature_names": rng.sample(NAMES, len(NAMES)),
            "weights": [2.0] * N_ROWS,
            "n_components": 2,
            "variance_share": 0.9,
            "false_alarm_rate": 0.01,
            "missing": rng.choice(pb.Missing.values()),
            "data": rng.choice(self._stock.files),
            "revision": rng.choice(self._stock.revisions.get(model_id, [1])),
        }
        if field.name in known:
            return known[field.name]
        if field.type == FieldDescriptor.TYPE_STRING:
            return f"name-{rng.getrandbits(32)}"
        return None if field.type == FieldDescriptor.TYPE_BYTES else 1


def is_list(value: object) -> bool:
    return hasattr(value, "extend")


def assign(message: Message, field: FieldDescriptor, value: Any) -> None:
    values = value if isinstance(value, list) else [value]
    if is_list(held := getattr(message, field.name)):
        held[:] = values
    else:
        setattr(message, field.name, values[0])
