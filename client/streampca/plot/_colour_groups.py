"""Turns row labels into colour groups, a colour scale, or names for single points."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from streampca._client.results.display import counted, told_apart
from streampca._core.arrays import Array
from streampca._core.errors import InvalidArgumentError
from streampca.plot._style import GREY, PALETTE

MAX_NAMED_ROWS = 60
_MARKERS = "o^sDvPX"
# How missing values print. As text they can be real labels, except among numbers.
_ABSENT = frozenset(["None", "nan", "NaN", "NaT", "<NA>", "NA"])


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    colour: str
    marker: str


@dataclass(frozen=True, slots=True, eq=False)
class Grouping:
    """`membership` indexes `groups` for each row. A group without a name is not in the legend."""

    groups: tuple[Group, ...]
    membership: np.typing.NDArray[np.intp]
    quantity: Array | None = None
    row_names: tuple[str, ...] = ()
    remark: str = ""


_PLAIN = Group("", PALETTE[0], "o")
_UNLABELLED = Group("(no label)", "#B8B8B8", "*")


def group_rows(labels: Iterable[object] | None, n_rows: int) -> Grouping:
    together = np.zeros(n_rows, np.intp)
    if labels is None:
        return Grouping((_PLAIN,), together)
    texts = ["" if not isinstance(x, str) and str(x) in _ABSENT else str(x) for x in labels]
    if len(texts) != n_rows:
        raise InvalidArgumentError(
            f"got {counted(len(texts), 'label')} for {counted(n_rows, 'row')} of scores",
            "INVALID_DATA",
        )
    counts = Counter(filter(None, texts))
    numbers = _as_numbers(counts)
    if len(numbers) > len(PALETTE):
        quantity = np.array([numbers.get(text, np.nan) for text in texts])
        return Grouping((_PLAIN, _UNLABELLED), np.isnan(quantity).astype(np.intp), quantity)
    if len(counts) > len(PALETTE) and len(counts) == counts.total():
        if n_rows > MAX_NAMED_ROWS:
            return Grouping((_PLAIN,), together, remark="Not coloured: no two labels are alike")
        names = tuple(told_apart(text, texts) for text in texts)
        return Grouping((_PLAIN,), together, row_names=names)

    # Sorted, so that a label's colour does not depend on the order of the rows.
    common = [text for text, _ in counts.most_common(len(PALETTE))]
    common.sort(key=lambda text: (numbers.get(text, math.inf), text))
    groups = list(map(Group, [told_apart(text, common) for text in common], PALETTE, _MARKERS))
    places = dict.fromkeys(counts, len(groups)) | {text: i for i, text in enumerate(common)}
    groups += Group(f"({counted(len(counts) - len(common), 'other')})", GREY, "."), _UNLABELLED
    membership = np.array([places.get(text, len(groups) - 1) for text in texts], np.intp)
    return Grouping(tuple(groups), membership)


def _as_numbers(texts: Iterable[str]) -> dict[str, float]:
    """Each text's value, if all are finite numbers."""
    try:
        numbers = {text: float(text) for text in texts if text not in _ABSENT}
    except ValueError:
        return {}
    return numbers if all(map(math.isfinite, numbers.values())) else {}
