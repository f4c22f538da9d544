"""Checks on callers' arguments, so that a mistake is a streampca error and never protobuf's."""

import uuid
from numbers import Integral, Real
from typing import Any, TypedDict

import numpy as np

from streampca.errors import InvalidArgumentError, quote
from streampca.limits import check_integer, check_name
from streampca.options import Components, Options


class OptionArguments(TypedDict, total=False):
    """A model's options. One that is left out is the default, or what an existing model has."""

    n_components: Components | None
    whiten: bool | None
    standardize: bool | None


def read_options(arguments: OptionArguments) -> Options:
    for name in arguments.keys() - OptionArguments.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    plain: dict[str, Any] = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in arguments.items()
    }
    return Options(**plain)


def choice(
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
        if not isinstance(max_staleness, Real):
            raise InvalidArgumentError(
                f"max_staleness is {quote(max_staleness)}; give seconds", "INVALID_CHOICE"
            )
        fields["max_staleness_seconds"] = max_staleness
    return fields


def request_id_or_new(request_id: str | None = None) -> str:
    if request_id is None:
        return uuid.uuid4().hex
    check_name("request ID", request_id)
    return request_id
