"""Pickles that hold only public names, so that they outlive any change to the private modules."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Any, TypeVar

T = TypeVar("T", bound=type)


def public(cls: T) -> T:
    """Pickle the class as `streampca.NAME`, and a dataclass's fields by their names."""
    cls.__module__ = "streampca"
    if is_dataclass(cls):
        cls.__getstate__, cls.__setstate__ = _get_fields, _set_fields  # type: ignore
    return cls


def _get_fields(self: Any) -> dict[str, Any]:
    return {each.name: getattr(self, each.name) for each in fields(self)}


def _set_fields(self: Any, state: dict[str, Any] | list[Any]) -> None:
    """A field that is newer than the pickle takes its default."""
    if isinstance(state, list):
        # Release 0.1.0 pickled fields by position, so a new field has to go last.
        state = {each.name: value for each, value in zip(fields(self), state, strict=False)}
    defaults = {each.name: each.default for each in fields(self) if each.default is not MISSING}
    for name, value in (defaults | state).items():
        object.__setattr__(self, name, value)
