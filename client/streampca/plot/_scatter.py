"""Draws rows as a scatter plot, with a colour and a marker for each label."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from streampca._client.results.display import counted, distinct_name
from streampca._core.arrays import Array
from streampca._core.errors import InvalidArgumentError
from streampca.plot import _style
from streampca.plot._annotation_layout import AnnotationLayout

MAX_POINTS = 20_000
_CELLS = 60
_MAX_SIDE_LEGEND_LENGTH = 16
_MAX_NAMED_ROWS = 60
_MARKERS = "o^sDvPX"
# How missing values print. As text they can be real labels, except among numbers.
_ABSENT = frozenset(["None", "nan", "NaN", "NaT", "<NA>", "NA"])

Rows = np.typing.NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    colour: str
    marker: str


@dataclass(frozen=True, slots=True, eq=False)
class Grouping:
    """`membership` indexes `groups` for each row. A group without a name is not in the legend."""

    groups: tuple[Group, ...]
    membership: Rows
    quantity: Array | None = None
    row_names: tuple[str, ...] = ()
    remark: str = ""


_PLAIN = Group("", _style.PALETTE[0], "o")
_UNLABELLED = Group("(no label)", "#B8B8B8", "*")


def draw_points(
    ax: Axes,
    points: Array,
    labels: Iterable[object] | None,
    names: AnnotationLayout,
    *,
    is_background: bool = False,
) -> list[str]:
    """Draw the points and their legend, and return notes on what is not shown.

    In the background of a biplot they are paler, and the legend leaves room for the right axis.
    """
    grouping = _group_rows(labels, len(points))
    usable = np.flatnonzero(np.isfinite(points).all(axis=1))
    shown = _downsample(points, grouping.membership, usable)
    membership = grouping.membership[shown]

    colours = to_rgba_array([group.colour for group in grouping.groups])[membership]
    if (quantity := grouping.quantity) is not None:
        scale = ScalarMappable(
            Normalize(np.nanmin(quantity), np.nanmax(quantity)), colormaps["viridis"]
        )
        has_value = ~np.isnan(quantity[shown])
        colours[has_value] = scale.to_rgba(quantity[shown][has_value])
        ax.figure.colorbar(scale, ax=ax, shrink=0.7, anchor=(0, 1), label="Label")
    crowding = np.log10(max(len(shown), 1))
    colours[:, 3] = np.interp(crowding, [2, 4], [0.85, 0.5]) * (0.7 if is_background else 1)
    size = np.interp(crowding, [2, 3, 4], [26, 12, 4])
    x, y = points[shown].T
    dots = ax.scatter(x, y, s=size, c=colours, linewidths=0, rasterized=len(shown) > 2000)
    # One shuffled collection, so that no group is painted over the others.
    markers = [MarkerStyle(group.marker) for group in grouping.groups]
    shapes = [marker.get_path().transformed(marker.get_transform()) for marker in markers]
    dots.set_paths([shapes[group] for group in membership])
    _add_legend(ax, grouping, np.unique(membership), 4.4 if is_background else 0.6)

    for name, point in zip(grouping.row_names, points, strict=False):
        if name and np.isfinite(point).all():
            names.add(name, point, color=_style.BLUE, fontsize="x-small")
    n_lost = len(points) - len(usable)
    return [
        grouping.remark,
        f"{counted(n_lost, 'row')} without scores left out" if n_lost else "",
        f"{len(shown):,} of {len(usable):,} rows: a random sample, and the outlying ones"
        if len(shown) < len(usable)
        else "",
    ]


def _group_rows(labels: Iterable[object] | None, n_rows: int) -> Grouping:
    """Turns row labels into colour groups, a colour scale, or names for single points."""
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
    if len(numbers) > len(_style.PALETTE):
        quantity = np.array([numbers.get(text, np.nan) for text in texts])
        return Grouping((_PLAIN, _UNLABELLED), np.isnan(quantity).astype(np.intp), quantity)
    if len(counts) > len(_style.PALETTE) and len(counts) == counts.total():
        if n_rows > _MAX_NAMED_ROWS:
            return Grouping((_PLAIN,), together, remark="Not coloured: no two labels are alike")
        names = tuple(distinct_name(text, texts) for text in texts)
        return Grouping((_PLAIN,), together, row_names=names)

    # Sorted, so that a label's colour does not depend on the order of the rows.
    common = [text for text, _ in counts.most_common(len(_style.PALETTE))]
    common.sort(key=lambda text: (numbers.get(text, math.inf), text))
    groups = list(
        map(Group, [distinct_name(text, common) for text in common], _style.PALETTE, _MARKERS)
    )
    places = dict.fromkeys(counts, len(groups)) | {text: i for i, text in enumerate(common)}
    groups += (
        Group(f"({counted(len(counts) - len(common), 'other')})", _style.GREY, "."),
        _UNLABELLED,
    )
    membership = np.array([places.get(text, len(groups) - 1) for text in texts], np.intp)
    return Grouping(tuple(groups), membership)


def _as_numbers(texts: Iterable[str]) -> dict[str, float]:
    """Each text's value, if all are finite numbers."""
    try:
        numbers = {text: float(text) for text in texts if text not in _ABSENT}
    except ValueError:
        return {}
    return numbers if all(map(math.isfinite, numbers.values())) else {}


def _downsample(points: Array, membership: Rows, usable: Rows) -> Rows:
    """A shuffled sample that keeps one row of each group in every grid cell that has any."""
    rows = np.random.default_rng(0).permutation(usable)
    if len(rows) <= MAX_POINTS:
        return rows
    places = points[rows] - points[rows].min(axis=0)
    spans = places.max(axis=0)
    x, y = (places / np.where(spans > 0, spans, 1) * (_CELLS - 1)).astype(np.intp).T
    cells = (membership[rows] * _CELLS + x) * _CELLS + y
    return rows[np.union1d(np.arange(MAX_POINTS), np.unique(cells, return_index=True)[1])]


def _add_legend(ax: Axes, grouping: Grouping, present: Rows, ems_away: float) -> None:
    groups = [grouping.groups[each] for each in present if grouping.groups[each].name]
    if not groups:
        return
    handles = [Line2D([], [], ls="", marker=g.marker, color=g.colour, mew=0) for g in groups]
    names = [group.name for group in groups]
    # At the side, long names would take half the width from the points.
    is_below = max(map(len, names)) > _MAX_SIDE_LEGEND_LENGTH
    _style.legend(
        ax,
        handles,
        names,
        loc="upper center" if is_below else "upper left",
        ncols=2 if is_below else 1,
        bbox_to_anchor=(0.5, 0) if is_below else (1, 1 if grouping.quantity is None else 0.1),
        bbox_transform=ax.transAxes + _style.shift(ax, *((0, -3.8) if is_below else (ems_away, 0))),
        borderaxespad=0,
        handletextpad=0.2,
    )
