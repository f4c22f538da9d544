"""The columns of a batch or a model, and how the one is matched to the other."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streampca._core.errors import InvalidArgumentError, quote, quote_some
from streampca._core.limits import MAX_NAME_LENGTH, check_width

_SURROGATE = re.compile(r"[\ud800-\udfff]")
Names = tuple[str, ...]
Order = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Columns:
    """How many columns there are, and their names if they have any."""

    count: int
    names: Names = ()

    def check(self) -> None:
        """Refuse columns that no model could have."""
        check_width(self.count)
        if not self.names:
            return
        if len(self.names) != self.count:
            raise _bad_names(f"got {len(self.names):,} feature names for {self.count:,} columns")
        if len(set(self.names)) != self.count:
            repeated = [name for name, times in Counter(self.names).items() if times > 1]
            raise _bad_names(f"feature names must be distinct; repeated: {quote_some(repeated)}")
        if not (text := "".join(self.names)).isascii() and _SURROGATE.search(text):
            raise _bad_names("a feature name holds a lone surrogate, which is not text")
        if len(longest := max(self.names, key=len)) > MAX_NAME_LENGTH:
            raise _bad_names(
                f"feature name {quote(longest)} has {len(longest):,} characters; "
                f"at most {MAX_NAME_LENGTH} are allowed"
            )

    def order_for(self, expected: "Columns") -> Order | None:
        """The indices that put these columns in the expected order, or None if they are in it.

        Columns are matched by name where both sides have names, and otherwise by position.

        >>> Columns(2, ("load", "temp")).order_for(Columns(2, ("temp", "load")))
        array([1, 0])
        """
        if self == expected:
            return None
        self.check()
        if not (self.names and expected.names):
            if self.count != expected.count:
                raise InvalidArgumentError(
                    f"got {self.count:,} columns; expected {expected.count:,}", "COLUMN_MISMATCH"
                )
            return None
        position = {name: index for index, name in enumerate(self.names)}
        known = set(expected.names)
        faults = {
            "missing": [name for name in expected.names if name not in position],
            "unknown": [name for name in self.names if name not in known],
        }
        if any(faults.values()):
            listed = "; ".join(f"{kind}: {quote_some(v)}" for kind, v in faults.items() if v)
            raise InvalidArgumentError(f"the columns do not match; {listed}", "COLUMN_MISMATCH")
        return np.array([position[name] for name in expected.names], dtype=np.intp)


def _bad_names(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(message, "INVALID_FEATURE_NAMES")
