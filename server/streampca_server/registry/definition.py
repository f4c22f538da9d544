"""What is fixed when a model is made: its options and its columns."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache

from streampca.columns import Columns, Order
from streampca.options import DEFAULTS, Options


@dataclass(frozen=True, slots=True)
class Definition:
    options: Options
    columns: Columns

    def completed(self) -> "Definition":
        """The definition of a new model, from what a request says."""
        self.columns.check()
        self.options.check_fits(self.columns.count)
        return Definition(self.options.over(DEFAULTS), self.columns)

    def order_for(self, actual: "Definition", model_id: str) -> Order | None:
        """Check a request against an existing model, and match up their columns."""
        self.options.check_agrees_with(actual.options, model_id)
        return self.columns.order_for(actual.columns)

    def to_json(self) -> str:
        return json.dumps([asdict(self.options), self.columns.count, self.columns.names])


@lru_cache(maxsize=16)
def parse_definition(text: str) -> Definition:
    options, count, names = json.loads(text)
    return Definition(Options(**options), Columns(count, tuple(names)))
