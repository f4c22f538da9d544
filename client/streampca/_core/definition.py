"""What is fixed when a model is made: its options and its columns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from streampca._core.columns import Columns, Names, Order
from streampca._core.options import DEFAULTS, Options
from streampca._core.state import Accumulator, Data


@dataclass(frozen=True, slots=True)
class Definition:
    """`columns` are those of the rows that callers send. Lags make the model itself wider."""

    options: Options
    columns: Columns

    @staticmethod
    def new(asked: Options, columns: Columns) -> "Definition":
        columns.check()
        asked.check_fits(columns.count)
        return Definition(asked.over(DEFAULTS), columns)

    @property
    def n_features(self) -> int:
        return self.options.n_features(self.columns.count)

    @property
    def feature_names(self) -> Names:
        names, lags = self.columns.names, range(1, 1 + (self.options.lags or 0))
        return (*names, *(f"{name}[t-{lag}]" for lag in lags for name in names))

    def lagged_order_for(self, other: "Definition") -> Order | None:
        """The order that matches this model's features to those of one with the same lags."""
        order, width = self.columns.order_for(other.columns), self.columns.count
        return (
            None if order is None else np.add.outer(range(0, self.n_features, width), order).ravel()
        )

    def accumulator(self, batches: Iterable[Data]) -> Accumulator:
        total = Accumulator(self.n_features, self.options)
        for data in batches:
            total.add(data)
        return total

    def to_json(self) -> str:
        return json.dumps([self.options.given(), self.columns.count, self.columns.names])


@lru_cache(maxsize=64)
def parse_definition(text: str) -> Definition:
    options, count, names = json.loads(text)
    return Definition(Options(**options).over(DEFAULTS), Columns(count, tuple(names)))
