"""Runs SQLAlchemy Core statements straight on the driver.

Core's own executor costs several times what SQLite takes for these statements, and a small call
makes a handful of them. So each statement is a constant, compiled once.
"""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ClauseElement, ColumnElement, Dialect, Table, and_, bindparam

from streampca._core.errors import DataLossError


class Transaction:
    """Parameters named like a column set it. Those that begin with `_` belong to a condition."""

    # Whether it has deleted a model, whose bytes must then leave the database's files.
    needs_erasure = False

    def __init__(self, cursor: Any, dialect: Dialect) -> None:
        self._cursor, self.dialect = cursor, dialect
        # Tells a long transaction from one that is stuck.
        self.ran_at = 0.0

    def run(self, statement: ClauseElement, values: Mapping[str, object]) -> int:
        """Returns the number of rows changed."""
        text, literals = _compile(statement, self.dialect, tuple(values))
        self._cursor.execute(text, {**literals, **values})
        self.ran_at = time.monotonic()
        return int(self._cursor.rowcount)

    def run_each(self, statement: ClauseElement, each: Sequence[Mapping[str, object]]) -> None:
        if each:
            text, literals = _compile(statement, self.dialect, tuple(each[0]))
            self._cursor.executemany(text, [{**literals, **values} for values in each])

    def define(self, definition: ClauseElement) -> None:
        """Run a statement that changes the schema."""
        self._cursor.execute(str(definition.compile(dialect=self.dialect)))

    def rows(self, statement: ClauseElement, values: Mapping[str, object]) -> list[Any]:
        self.run(statement, values)
        try:
            rows: list[Any] = self._cursor.fetchall()
        except UnicodeDecodeError:
            raise DataLossError("the store is damaged: text is corrupt", "STORE_DAMAGED") from None
        return rows

    def stream(self, statement: ClauseElement, values: Mapping[str, object]) -> Iterator[Any]:
        """Rows one at a time. No other statement may run until the last has been read."""
        text, literals = _compile(statement, self.dialect, tuple(values))
        # psycopg's `execute` would hold them all in memory.
        execute = getattr(self._cursor, "stream", self._cursor.execute)
        rows: Iterator[Any] = execute(text, {**literals, **values})
        return rows

    def row(self, statement: ClauseElement, values: Mapping[str, object]) -> Any:
        """The only row, or None."""
        rows = self.rows(statement, values)
        return rows[0] if rows else None

    def column(self, statement: ClauseElement, values: Mapping[str, object]) -> list[Any]:
        return [row[0] for row in self.rows(statement, values)]


class LockedError(Exception):
    """Another server is writing these models, or holds the whole store if they are None."""

    def __init__(self, model_ids: Collection[str] | None) -> None:
        self._model_ids = model_ids

    def blocks(self, model_id: str | None) -> bool:
        """None stands for a write to the whole store, which any lock is in the way of."""
        return model_id is None or self._model_ids is None or model_id in self._model_ids


class SecondStatementError(Exception):
    pass


class OneStatement(Transaction):
    """One statement sees one snapshot by itself, so it can do without BEGIN and COMMIT."""

    _is_spent = False

    def run(self, statement: ClauseElement, values: Mapping[str, object]) -> int:
        if self._is_spent:
            raise SecondStatementError
        self._is_spent = True
        return super().run(statement, values)


def keyed(table: Table, *names: str) -> ColumnElement[bool]:
    """Each named column equals the parameter of that name with `_` in front."""
    return and_(*(table.c[name] == bindparam(f"_{name}") for name in names))


def between(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """From the parameter `_first` to `_last`. PostgreSQL's BETWEEN cannot take a collation."""
    return and_(column >= bindparam("_first"), column <= bindparam("_last"))


def key(**values: object) -> dict[str, object]:
    return {f"_{name}": value for name, value in values.items()}


@lru_cache(maxsize=256)
def _compile(
    statement: ClauseElement, dialect: Dialect, names: tuple[str, ...]
) -> tuple[str, dict[str, object]]:
    compiled = statement.compile(dialect=dialect, column_keys=[n for n in names if n[0] != "_"])
    literals = {name: value for name, value in (compiled.params or {}).items() if name not in names}
    return compiled.string, literals
