"""Bar charts: the scree plot, a component's loadings, and a row's sensor contributions."""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from streampca._client.results.display import distinct_name, feature_name, largest, percent
from streampca._client.results.model import Model
from streampca._client.results.reports import Report
from streampca._core.arrays import Array
from streampca._core.errors import InvalidArgumentError
from streampca.plot import _style
from streampca.plot._report_series import NOT_SCORED, ReportSeries

TOP_BARS = 15
_MAX_SEPARATE_BARS = 60


def scree(model: Model, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance and the cumulative share, on one scale."""
    if not _style.n_varying(model):
        return _style.show_message(ax, _style.NO_VARIANCE)
    ax = _style.get_axes(ax)
    shares, count = model.explained_variance_ratio, model.n_components
    numbers, cumulative = np.arange(1, count + 1), np.cumsum(shares)
    is_few = count <= _MAX_SEPARATE_BARS
    bars = (
        ax.bar(numbers, shares, 0.7, color=_style.BLUE)[0]
        if is_few
        else ax.stairs(shares, np.arange(count + 1) + 0.5, fill=True, color=_style.BLUE, lw=1)
    )
    (line,) = ax.plot(numbers, cumulative, "o-" if is_few else "-", color=_style.RED, ms=4)
    margin = max(0.7, count / 50)
    ax.set(xlim=(1 - margin, count + margin), ylim=(0, 1.03))
    ax.set(xlabel="Component", ylabel="Share of the variance")
    _style.integer_ticks(ax.xaxis)
    ax.set_xticks([1, *(tick for tick in ax.get_xticks() if 1 < tick <= count)])
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y", color=_style.FAINT)
    _style.legend_above(ax, [bars, line], ["Each", f"Cumulative, to {percent(cumulative[-1])}"])
    return ax


def loadings(
    model: Model, component: int = 1, *, top: int = TOP_BARS, ax: Axes | None = None
) -> Axes:
    """The `top` largest entries of a component, by name. Components count from 1."""
    _style.check_top(top)
    if not _style.n_varying(model):
        return _style.show_message(ax, _style.NO_VARIANCE)
    index = _style.component_index(model, component)
    shown = largest(abs(model.components[index]), top)
    values = model.components[index, shown]
    ax = _named_bars(ax, [feature_name(model, each) for each in shown], values)
    reach = 1.08 * abs(values).max()
    ax.set(xlim=(-reach, reach), xlabel=f"Loading on {_style.component_title(model, index)}")
    if len(shown) < model.n_features:
        _style.add_note(ax, f"The {len(shown)} largest of {model.n_features:,} loadings")
    return ax


def contributions(
    reports: Report | Iterable[Report],
    row: int | None = None,
    *,
    top: int = TOP_BARS,
    ax: Axes | None = None,
) -> Axes:
    """Each sensor's contribution to a row's distance, by default the greatest distance.

    Rows count from 0 across all the reports, which must have been made with `top_sensors`.
    """
    _style.check_top(top)
    series = ReportSeries(reports)
    if row is None:
        if not series.n_scored:
            return _style.show_message(ax, NOT_SCORED)
        row = series.worst_row()
    if not (isinstance(row, Integral) and 0 <= row < len(series)):
        raise _style.bad_argument("row", row, f"the reports have {len(series)} rows, from 0")
    if np.isnan(series.distance[row]):
        return _style.show_message(ax, f"Row {row:,} was not scored.")
    report, place = series.locate(row)
    if not report.sensors.size:
        raise InvalidArgumentError(
            "the report names no sensors; score with top_sensors=10, say", "INVALID_OPTION"
        )
    sensors = report.sensors[place]
    names = [distinct_name(name, sensors) for name in sensors[:top]]
    ax = _named_bars(ax, names, report.contributions[place, :top])
    ax.set(xlim=(0, None), xlabel="Fall in distance if this sensor alone were put right")
    verdict = "alarm" if report.alarm[place] else "no alarm"
    distance, limit = report.distance[place], report.distance_limit
    _style.add_note(ax, f"Row {row:,}: distance {distance:,.5g}, limit {limit:,.5g}, {verdict}")
    return ax


def bars_size(count: int) -> tuple[float, float]:
    """The inches that this many named bars need."""
    return 6.4, 1.4 + 0.2 * count


def _named_bars(ax: Axes | None, names: Sequence[str], values: Array) -> Axes:
    ax = _style.get_axes(ax, bars_size(len(names)))
    places = np.arange(len(names))
    ax.barh(places, values, 0.7, color=[_style.RED if v < 0 else _style.BLUE for v in values])
    points_per_bar = ax.bbox.height * 72 / ax.figure.dpi / len(names)
    size = min(_style.font_size(), 0.8 * points_per_bar)
    ax.set_yticks(places, names, fontsize=size, **_style.PLAIN_TEXT)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.axvline(0, color=_style.INK, lw=0.8, clip_on=False)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    ax.grid(axis="x", color=_style.FAINT)
    return ax
