"""Builders for the keyed statements that the tables share. Each is built once, at import."""

from typing import Any

from sqlalchemy import ColumnElement, Table, and_, bindparam


def keyed(table: Table, *names: str) -> ColumnElement[bool]:
    """Each named column equals the parameter of that name with `_` in front."""
    return and_(*(table.c[name] == bindparam(f"_{name}") for name in names))


def key(**values: object) -> dict[str, Any]:
    return {f"_{name}": value for name, value in values.items()}
