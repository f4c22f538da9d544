"""From a message's JSON to a row of numbers, and to the number or time that orders it."""

import codecs
import math
import struct
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from streampca._core.errors import quote, quote_some
from streampca._core.limits import MAX_VALUE
from streampca._mqtt.errors import Rejection
from streampca._mqtt.routes import Route

MAX_PAYLOAD_BYTES = 1 << 20
SEQUENCE_BITS = 42
Document = dict[str, Any]

_EPOCH = datetime.fromtimestamp(0, UTC)
# Nanoseconds in a unit, by the size of the number. Each unit covers the years from 1973 on.
_EPOCH_UNITS = (1e11, 10**9), (1e14, 10**6), (1e17, 10**3), (2**63, 1)
# A clock or a counter would be learned as a sensor that never stops drifting.
_NOT_SENSORS = {"seq", "sequence", "ts", "time", "timestamp"}


def parse(payload: bytes) -> Document:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Rejection(f"the payload is over {MAX_PAYLOAD_BYTES >> 20} MiB", "too_large")
    try:
        document = from_json(payload.removeprefix(codecs.BOM_UTF8), cache_strings="keys")
    except ValueError as error:
        raise Rejection(f"the payload is not JSON: {error}", "bad_json") from None
    if not isinstance(document, dict):
        raise Rejection(
            f"the payload is {quote(document)}; send each reading as one JSON object", "bad_json"
        )
    return document


def flatten(document: Document) -> Document:
    """Every plain value, under its dotted path.

    >>> flatten({"pump": {"rpm": 900, "temps": [40, 41]}})
    {'pump.rpm': 900, 'pump.temps.0': 40, 'pump.temps.1': 41}
    """
    flat: Document = {}

    def walk(prefix: str, parent: Any) -> None:
        for key, value in parent.items() if type(parent) is dict else enumerate(parent):
            if type(value) is dict or type(value) is list:
                walk(f"{prefix}{key}.", value)
            else:
                flat[f"{prefix}{key}"] = value

    walk("", document)
    return flat


def read_field(document: Document, path: str, role: str) -> Any:
    """The field that holds the timestamp, the sequence or the device, as `role` says."""
    if path in document or path in (document := flatten(document)):
        return document[path]
    raise Rejection(f"the reading has no field {quote(path)} for its {role}", f"bad_{role}")


def sensors_in(document: Document, route: Route) -> list[str]:
    """The fields that make the columns of a new model, where the route names none."""
    found = []
    for path, value in flatten(document).items():
        is_label = path in (route.timestamp, route.sequence, route.device)
        # An empty string is more likely a text field than a sensor.
        if not (is_label or value == "" or path.rpartition(".")[2].lower() in _NOT_SENSORS):
            with suppress(Rejection):
                _number(path, value)
                found.append(path)
    if not found:
        raise Rejection("the reading holds no numbers", "missing_field")
    return found


class RowReader:
    """Packs a document's sensors as float64, with NaN for those that it lacks."""

    def __init__(self, columns: Mapping[str, str], allows_gaps: bool) -> None:
        self.names, self._paths = tuple(columns), tuple(columns.values())
        self._allows_gaps = allows_gaps
        self._pack = struct.Struct(f"{len(columns)}d").pack
        self._pick: Callable[[Document], Any] = itemgetter(*self._paths)
        if len(columns) == 1:  # Of one key, itemgetter gives the value and not a tuple.
            self._pick = lambda document: (document[self._paths[0]],)

    def read(self, document: Document) -> bytes:
        if row := self._read_plain(document) or self._read_plain(flat := flatten(document)):
            return row
        numbers = [_number(path, flat.get(path, document.get(path))) for path in self._paths]
        absent = [path for path, x in zip(self._paths, numbers, strict=True) if math.isnan(x)]
        if absent and not (self._allows_gaps and len(absent) < len(numbers)):
            advice = "" if self._allows_gaps else "; see --fields and --missing"
            raise Rejection(
                f"the reading has no value for {quote_some(absent)}{advice}", "missing_field"
            )
        return self._pack(*numbers)

    def _read_plain(self, document: Document) -> bytes | None:
        """The usual case, in which every sensor is a finite number, without a Python loop."""
        try:
            values = self._pick(document)
            return self._pack(*values) if math.hypot(*values) <= MAX_VALUE else None
        except (KeyError, TypeError, OverflowError):
            return None


def _number(path: str, value: Any) -> float:
    if value is None or value == "":
        return math.nan
    with suppress(TypeError, ValueError, OverflowError):
        if not abs(number := float(value)) > MAX_VALUE:
            return number
    raise Rejection(
        f"{quote(path)} is {quote(value)}; give a number up to {MAX_VALUE:g} in size", "bad_value"
    )


def device_of(document: Document, path: str) -> str:
    if type(device := read_field(document, path, "device")) not in (str, int):
        raise Rejection(f"{quote(path)} is {quote(device)}; give text or an integer", "bad_device")
    return str(device)


def sequence_of(value: Any) -> int:
    if type(value) is int and 0 <= value < 1 << SEQUENCE_BITS:
        return value
    with suppress(TypeError, ValueError, OverflowError):
        number = float(value)
        if type(value) is not bool and number.is_integer() and 0 <= number < 1 << SEQUENCE_BITS:
            return int(number)
    raise Rejection(
        f"the sequence is {quote(value)}; give a whole number from 0 to 2^{SEQUENCE_BITS} - 1",
        "bad_sequence",
    )


def nanoseconds_of(value: Any, max_lead: float) -> int:
    if (nanoseconds := _since_epoch(value)) is None or not 0 <= nanoseconds < 2**63:
        raise Rejection(
            f"the timestamp is {quote(value)}; give a time from 1970 to 2261, as ISO 8601 or as "
            "seconds, milliseconds, microseconds or nanoseconds since 1970",
            "bad_timestamp",
        )
    if (lead := nanoseconds / 1e9 - time.time()) > max_lead:
        raise Rejection(
            f"the timestamp {quote(value)} is {lead:,.0f} s ahead of the bridge's clock; "
            f"max_clock_lead allows {max_lead:,.0f}",
            "future_timestamp",
        )
    return nanoseconds


def _since_epoch(value: Any) -> int | None:
    if type(value) is str:
        try:
            if not value.replace(".", "", 1).isdecimal():
                moment = datetime.fromisoformat(value)
                since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
                return since // timedelta(microseconds=1) * 1000
            value = float(value) if "." in value else int(value)
        except ValueError:
            return None
    if type(value) is int or type(value) is float:
        for bound, unit in _EPOCH_UNITS:
            if 0 <= value < bound:
                return round(value * unit)
    return None
