"""Requests from bytes, with the memory that one will take known before it is parsed."""

from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError, Message

from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError
from streampca._core.limits import MAX_FEATURES

# A message is held parsed, as an array, and as what is made of it.
COPIES = 3
# A feature name can be 2 bytes on the wire, and takes about this much once it is a Python string.
_FIELD_BYTES = 128
_MAX_FIELDS = 2 * MAX_FEATURES
_UNCOUNTED_BYTES = 64 << 10
_VARINT, _LENGTH_DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def memory_for(request_type: type[Message], data: bytes) -> int:
    if len(data) <= _UNCOUNTED_BYTES:
        return COPIES * len(data)
    count = _count_fields(request_type.DESCRIPTOR, memoryview(data), _MAX_FIELDS)
    if count > _MAX_FIELDS:
        raise ResourceExhaustedError(
            f"the message has more than {_MAX_FIELDS:,} fields; send at most {MAX_FEATURES:,} "
            "feature names, and lists of numbers packed",
            "MESSAGE_LIMIT",
        )
    return COPIES * len(data) + _FIELD_BYTES * count


def parse(request_type: type[Message], data: bytes) -> Any:
    # Left to grpcio, bytes that do not parse would be answered UNKNOWN.
    try:
        return request_type.FromString(data)
    except DecodeError:
        raise InvalidArgumentError(
            f"the {len(data):,} bytes received are not a {request_type.__name__}", "INVALID_MESSAGE"
        ) from None


def _count_fields(descriptor: Any, data: memoryview, most: int) -> int:
    """Stops once past `most`, or at damage, which the parser will not get beyond either."""
    count, at, known = 0, 0, descriptor.fields_by_number
    with suppress(IndexError):
        while at < len(data) and count <= most:
            key, at = _varint(data, at)
            count, wire_type = count + 1, key & 7
            if wire_type == _VARINT:
                _, at = _varint(data, at)
            elif wire_type == _LENGTH_DELIMITED:
                size, at = _varint(data, at)
                if key < 1 << 32 and (field := known.get(key >> 3)) and field.message_type:
                    count += _count_fields(field.message_type, data[at : at + size], most - count)
                at += size
            else:
                at += _FIXED_SIZES.get(wire_type, 0)
    return count


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= ((byte := data[at + index]) & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    raise IndexError("a varint has at most 10 bytes")
