"""Draws rows as a scatter plot, with a colour and a marker for each label."""

from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from streampca._client.results.display import counted
from streampca._core.arrays import Array
from streampca.plot import _style
from streampca.plot._annotation_layout import AnnotationLayout
from streampca.plot._colour_groups import Grouping, group_rows

MAX_POINTS = 20_000
_CELLS = 60
_MAX_SIDE_LEGEND_LENGTH = 16

Rows = np.typing.NDArray[np.intp]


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
    grouping = group_rows(labels, len(points))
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
