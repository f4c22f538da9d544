"""The score plot and the biplot."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streampca._client.results.display import feature_name, largest
from streampca._client.results.model import Model
from streampca._client.results.scores import origin_of
from streampca._client.tables import read_table
from streampca._core.arrays import Array
from streampca._core.errors import InvalidArgumentError, quote
from streampca.plot import _style
from streampca.plot._annotation_layout import AnnotationLayout
from streampca.plot._scatter import draw_points

_BIPLOT_SIZE = 7.2, 5.6
TOP_ARROWS = 20
_MAX_FLATNESS = 10


def scores(
    model: Model,
    scores: Any,
    labels: Iterable[object] | None = None,
    *,
    components: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows on two components, by default (1, 2), or on a single one against the row number.

    Both axes have the same scale, unless that would flatten the points into a line.
    """
    if not _style.n_varying(model):
        return _style.show_message(ax, _style.NO_VARIANCE)
    if components is None:
        components = (1, 2)[: _style.n_varying(model)]
    indices = _indices(model, components, sizes=(1, 2))
    points = _read_scores(model, scores)[:, indices]
    ax, caution = _style.get_axes(ax), ""
    if len(indices) == 1:
        points = np.column_stack([np.arange(len(points)), points])
        ax.set(xlabel="Row", ylabel=_axis_title(model, indices[0]))
        ax.axhline(0, color=_style.FAINT, lw=0.8, zorder=0)
        _style.integer_ticks(ax.xaxis)
    else:
        _set_up_axes(ax, model, indices)
        variances = model.explained_variance[indices]
        if not model.options.whiten and variances.max() > _MAX_FLATNESS**2 * variances.min():
            ax.set_aspect("auto")
            caution = "The axes have different scales"
    _style.add_note(ax, caution, *draw_points(ax, points, labels, AnnotationLayout(ax)))
    return ax


def biplot(
    model: Model,
    scores: Any = None,
    labels: Iterable[object] | None = None,
    *,
    components: Sequence[int] = (1, 2),
    top: int = TOP_ARROWS,
    ax: Axes | None = None,
) -> Axes:
    """Scores, under a named arrow for each of the `top` features that load most on their plane.

    Arrows are read on the upper and right axes. As in Gabriel's biplot, a point times an arrow is
    that feature's centred and scaled value, as far as these two components give it.
    """
    _style.check_top(top)
    if _style.n_varying(model) < 2:
        return _style.show_message(ax, "A biplot needs two components with variance.")
    indices = _indices(model, components, sizes=(2,))
    points = np.empty((0, 2)) if scores is None else _read_scores(model, scores)[:, indices]
    ax = _style.get_axes(ax, _BIPLOT_SIZE)
    _set_up_axes(ax, model, indices)

    arrows = model.components[indices].T
    if model.options.whiten:
        arrows = arrows * np.sqrt(model.explained_variance[indices])
    lengths = np.hypot(*arrows.T)
    shown = largest(lengths / lengths.max(), top)
    # Arrows are scaled to the extent of the points, so that neither is squeezed into the middle.
    reach = np.abs(points[np.isfinite(points).all(axis=1)]).max(initial=0)
    stretch = 0.75 * reach / lengths.max() if reach else 1.0
    names = AnnotationLayout(ax)
    _draw_arrows(ax, arrows[shown] * stretch, [feature_name(model, i) for i in shown], names)
    _add_arrow_scale(ax, stretch, model)

    remarks = draw_points(ax, points, labels, names, is_background=True)
    if len(shown) < model.n_features:
        remarks.insert(0, f"The {len(shown)} longest of {model.n_features:,} arrows")
    _style.add_note(ax, *remarks)
    return ax


def _indices(model: Model, components: Sequence[int], sizes: tuple[int, ...]) -> list[int]:
    if np.ndim(components) != 1 or not len(set(components)) == len(components) in sizes:
        raise _style.bad_argument(
            "components", components, "give two different ones, such as (1, 2)"
        )
    return [_style.component_index(model, number) for number in components]


def _read_scores(model: Model, scores: Any) -> Array:
    if (origin := origin_of(scores)) and origin != (model.id, model.revision):
        raise InvalidArgumentError(
            f"the scores are from {quote(origin.model_id)} at revision {origin.revision}, but the "
            f"model is {quote(model.id)} at revision {model.revision}; get_model takes revision=",
            "INVALID_DATA",
        )
    rows = read_table(scores).rows
    if rows.shape[1] != model.n_components:
        raise InvalidArgumentError(
            f"the scores have shape {rows.shape}; give a column for each of the model's "
            f"{model.n_components} components",
            "INVALID_DATA",
        )
    return np.asarray(rows, np.float64)


def _axis_title(model: Model, index: int) -> str:
    return _style.component_title(model, index) + (", whitened" if model.options.whiten else "")


def _set_up_axes(ax: Axes, model: Model, indices: Sequence[int]) -> None:
    ax.set(xlabel=_axis_title(model, indices[0]), ylabel=_axis_title(model, indices[1]))
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # An equal scale changes the ticks after layout, so the title leaves room for the widest.
    ax.ticklabel_format(scilimits=(-3, 4))
    ax.yaxis.set_label_coords(0, 0.5, ax.transAxes + _style.shift(ax, -4.4))
    # The power of ten would otherwise sit where a biplot's upper scale begins.
    power = ax.yaxis.get_offset_text()
    power.set(ha="right", transform=power.get_transform() + _style.shift(ax, -1.8, 0.4))
    ax.axhline(0, color=_style.FAINT, lw=0.8, zorder=0)
    ax.axvline(0, color=_style.FAINT, lw=0.8, zorder=0)


def _draw_arrows(ax: Axes, tips: Array, texts: Sequence[str], names: AnnotationLayout) -> None:
    starts = np.zeros_like(tips)
    ax.quiver(
        *starts.T,
        *tips.T,
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=0.014 if len(tips) <= 10 else 0.009,
        headwidth=5,
        headlength=7,
        headaxislength=6,
        color=_style.INK,
        zorder=3,
    )
    # Beyond the tips, to leave room for the names.
    ax.update_datalim(np.vstack([tips * 1.3, starts]))
    size = "small" if len(tips) <= TOP_ARROWS else "x-small"
    for text, tip in zip(texts, tips, strict=True):
        names.add(text, tip, is_arrow=True, color=_style.INK, fontsize=size)


def _add_arrow_scale(ax: Axes, stretch: float, model: Model) -> None:
    functions = (lambda score: score / stretch), (lambda loading: loading * stretch)
    upper = ax.secondary_xaxis("top", functions=functions)
    right = ax.secondary_yaxis("right", functions=functions)
    meaning = "loading × standard deviation of the component" if model.options.whiten else "loading"
    upper.set_xlabel(f"Arrows: {meaning}", fontsize="small")
    upper.tick_params(labelsize="small")
    right.tick_params(labelsize="small")
    upper.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
    right.locator_params("y", nbins=5, steps=[1, 2, 5, 10])
