"""Checks on callers' arguments, so that a mistake is a streampca error and never protobuf's."""

import uuid
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from streampca._client.calls.steps import Call, Compute
from streampca._client.tables import Table, read_table
from streampca._core.arrays import Array
from streampca._core.columns import Names
from streampca._core.errors import InvalidArgumentError, quote
from streampca._core.limits import check_integer, check_name
from streampca._core.options import SPECS, OptionArguments, Options

_QUICK_ROWS = 1000


def read(data: Any) -> Call[Table]:
    """Read a table, on a thread if that could mean converting a great deal."""
    if type(data) is np.ndarray and data.dtype.kind == "f":
        return read_table(data)
    shape = (len(data),) if isinstance(data, Sequence) else getattr(data, "shape", ())
    if not shape or shape[0] <= _QUICK_ROWS:
        return read_table(data)
    table: Table = yield Compute(lambda: read_table(data))
    return table


def read_names(feature_names: Sequence[str] | None) -> Names:
    if feature_names is None:
        return ()
    # A set has no order, so its names would land on the columns by chance.
    if isinstance(feature_names, str | set | frozenset) or not isinstance(feature_names, Iterable):
        raise InvalidArgumentError(
            f"feature_names is {quote(feature_names)}; give a list of names, in the columns' order",
            "INVALID_FEATURE_NAMES",
        )
    return tuple(map(str, feature_names))


def read_weights(sample_weight: Any) -> Array | None:
    if sample_weight is None:
        return None
    try:
        return read_table(np.atleast_1d(sample_weight)[..., None]).rows[:, 0].astype(np.float64)
    except ValueError as error:
        raise InvalidArgumentError(
            f"sample_weight must be a number for each row: {error}", "INVALID_WEIGHT"
        ) from None


def read_number(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise InvalidArgumentError(f"{name} is {quote(value)}; give a number", "INVALID_NUMBER")
    return float(value)


def sequences(sequence: int | tuple[int, int] | None) -> dict[str, int]:
    """The request fields for a batch's number, or for those of its first and last rows."""
    span = sequence if isinstance(sequence, tuple | list) else ()
    first, last = span if len(span) == 2 else (sequence, sequence)
    if not (isinstance(first, Integral) and isinstance(last, Integral)):
        raise InvalidArgumentError(
            f"the sequence is {quote(sequence)}; give a number, or the first and the last",
            "INVALID_NUMBER",
        )
    fields = {"first_sequence": int(first), "sequence": int(last)}
    for number in fields.values():
        check_integer("sequence", number)
    return fields


def read_options(arguments: OptionArguments) -> Options:
    for name in arguments.keys() - SPECS.keys():
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    plain: dict[str, Any] = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in arguments.items()
    }
    for name, value in plain.items():
        if type(value) is int and type(SPECS[name].default) is float:
            plain[name] = float(value)
    return Options(**plain)


def revision_fields(
    model_id: str, revision: int | None, tag: str | None, max_staleness: float = 0.0
) -> dict[str, Any]:
    """The request fields that choose a revision."""
    check_name("model ID", model_id)
    fields: dict[str, Any] = {"model_id": model_id}
    if revision is not None:
        if not isinstance(revision, Integral):
            raise InvalidArgumentError(
                f"the revision is {quote(revision)}; give a number, or pass a name as `tag`",
                "INVALID_CHOICE",
            )
        check_integer("revision", revision)
        fields["revision"] = int(revision)
    if tag is not None:
        check_name("tag", tag)
        fields["tag"] = tag
    if max_staleness:
        fields["max_staleness_seconds"] = read_number("max_staleness", max_staleness)
    return fields


def request_id_or_new(request_id: str | None = None) -> str:
    if request_id is None:
        return uuid.uuid4().hex
    check_name("request ID", request_id)
    return request_id
