"""Places names beside points so that they do not overlap.

Where they fit depends on the final size of the axes, so they are placed on every draw: after
layout, resizing or zooming.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation

from streampca._core.arrays import Array, Mask
from streampca.plot import _style

# Lengths are in points.
_DISTANCES = np.geomspace(3, 300, 28)[:, None]
_ANGLES = np.linspace(-np.pi, np.pi, 32, endpoint=False)[None, :]
_PADDING = np.array([2.2, 1.0])
_NEEDS_LEADER = 4.5
_STEPS = 16
_MAX_CANDIDATES = 300
# Penalties for a position, each given as the extra distance that is worth going to avoid it.
_HIDING_POINT, _HIDING_LINE, _CROSSING = 80, 20, 25


class AnnotationLayout(Artist):
    """Places each name at the best position still free, or hides it if there is none."""

    zorder = 4

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax = ax
        self._texts: list[Annotation] = []
        self._arrow_tips: list[Array] = []
        self.set_in_layout(False)
        ax.add_artist(self)

    def add(self, name: str, point: Array, *, is_arrow: bool = False, **style: Any) -> None:
        text = self._ax.annotate(
            name,
            (point[0], point[1]),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            zorder=self.zorder + 1,
            in_layout=False,
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
            **_style.PLAIN_TEXT,
            **style,
        )
        self._texts.append(text)
        if is_arrow:
            self._arrow_tips.append(point)

    def draw(self, renderer: RendererBase) -> None:
        if not self._texts:
            return
        pixels = self._ax.figure.dpi / 72
        to_screen = self._ax.transData.transform
        anchors = to_screen([text.xy for text in self._texts]) / pixels
        origin = to_screen((0, 0)) / pixels
        frame = self._ax.bbox.get_points() / pixels
        tips = to_screen(np.reshape(self._arrow_tips, (-1, 2))) / pixels
        on_lines = _along(origin, tips)
        taken, leaders = np.empty((0, 4)), []
        for text, anchor in zip(self._texts, anchors, strict=True):
            text.set_visible(bool(((frame[0] <= anchor) & (anchor <= frame[1])).all()))
            if not text.get_visible():
                continue
            half = np.array(text.get_window_extent(renderer).size) / pixels / 2 + _PADDING
            centres, costs = _candidate_positions(anchor, anchor - origin, half, frame, taken)
            if not len(centres):
                text.set_visible(False)
                continue
            edges = np.clip(anchor, centres - half, centres + half)
            crossed = _within(_along(anchor, edges), taken[:, :2], taken[:, 2:])
            costs += _CROSSING * crossed.reshape(len(edges), _STEPS, -1).any(axis=1).sum(axis=1)
            costs += _HIDING_POINT * _within(centres, anchors, half + 1).any(axis=1)
            costs += _HIDING_LINE * np.sqrt(_within(centres, on_lines, half).sum(axis=1))
            centre, edge = centres[costs.argmin()], edges[costs.argmin()]
            text.xyann = tuple(centre - anchor)
            taken = np.vstack([taken, [*centre, *half]])
            if np.hypot(*(edge - anchor)) > _NEEDS_LEADER:
                leaders.append(np.array([anchor, edge]) * pixels)
                on_lines = np.vstack([on_lines, _along(anchor, edge[None])])
        lines = LineCollection(leaders, colors=_style.RED, linewidths=0.5)
        lines.set_figure(self._ax.figure)
        lines.draw(renderer)


def _candidate_positions(
    anchor: Array, outward: Array, half: Array, frame: Array, taken: Array
) -> tuple[Array, Array]:
    """Centres for a box around an anchor, and their costs: near and outward is cheapest.

    Each box lies in the frame, clear of those `taken`, whose rows are a centre and a half size.
    """
    angles = np.arctan2(outward[1], outward[0]) + _ANGLES
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    clearance = np.clip(1.5 * directions, -1, 1) * half
    centres = np.reshape(anchor + _DISTANCES[..., None] * directions + clearance, (-1, 2))
    costs = np.ravel(_DISTANCES + 4 * abs(_ANGLES))
    is_free = ((centres - half >= frame[0]) & (centres + half <= frame[1])).all(axis=1)
    is_free &= ~_within(centres, taken[:, :2], half + taken[:, 2:]).any(axis=1)
    best = np.flatnonzero(is_free)[np.argsort(costs[is_free], kind="stable")[:_MAX_CANDIDATES]]
    return centres[best], costs[best]


def _along(start: Array, ends: Array) -> Array:
    """Evenly spaced points on the line to each end."""
    fractions = np.linspace(0, 1, _STEPS)[:, None]
    return np.reshape(start + fractions * (ends - start)[:, None], (-1, 2))


def _within(these: Array, those: Array, reach: Array) -> Mask:
    """For each pair, whether the two are closer than `reach` in both x and y."""
    across, up = (abs(these[:, None, axis] - those[:, axis]) < reach[..., axis] for axis in (0, 1))
    return np.asarray(across & up)
