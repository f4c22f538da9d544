"""The control chart."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from streampca._client.results.reports import Report
from streampca._core.arrays import Array
from streampca.plot import _style
from streampca.plot._report_series import NOT_SCORED, ReportSeries

Statistic = Literal["distance", "t2", "spe", "residual"]
CHART_SIZE = 6.4, 3.2
_TITLES = {
    "distance": "Distance",
    "t2": "Hotelling's T²",
    "spe": "Squared prediction error",
    "residual": "Scaled residual",
}
_BUCKETS = 2000


def control_chart(
    reports: Report | Iterable[Report], statistic: Statistic = "distance", *, ax: Axes | None = None
) -> Axes:
    """A statistic row by row, with the limit that held at each row and the alarms.

    Alarms come from the distance, whichever statistic is drawn.
    """
    if statistic not in _TITLES:
        raise _style.bad_argument("statistic", statistic, f"give one of {', '.join(_TITLES)}")
    ax, series = _style.get_axes(ax, CHART_SIZE), ReportSeries(reports)
    if not series.n_scored:
        return _style.show_message(ax, NOT_SCORED)
    values = series.column(statistic)
    limits = np.where(np.isnan(values), np.nan, series.column(f"{statistic}_limit"))

    rows, heights = _decimate(values)
    # A row with no scored neighbour has no line to show it.
    is_gap = np.pad(np.isnan(heights), 1, constant_values=True)
    is_alone = (is_gap[:-2] & is_gap[2:]).tolist()
    ax.plot(rows, heights, ".-", color=_style.BLUE, lw=0.8, ms=3, markevery=is_alone)
    alarmed = np.where(series.alarm, values, np.nan)
    (alarms,) = ax.plot(*_decimate(alarmed), "o", color=_style.RED, ms=2.5, mew=0)
    (limit,) = ax.plot(*_decimate(limits), "--", color=_style.INK, lw=1, drawstyle="steps-mid")

    ax.set(xlabel="Row", ylabel=_TITLES[statistic])
    _keep_limit_in_view(ax, values, limits)
    ax.set_ylim(bottom=0)
    _style.integer_ticks(ax.xaxis)
    ax.grid(axis="y", color=_style.FAINT)
    summary = f"Alarm: {series.alarm.sum():,} of {series.n_scored:,} scored rows"
    _style.legend_above(ax, [limit, alarms], ["Limit", summary])
    return ax


def _decimate(values: Array) -> tuple[Array, Array]:
    """Rows and values. A long series keeps each bucket's extremes, so that no spike is lost."""
    rows = np.arange(len(values))
    if len(values) > 2 * _BUCKETS:
        width = -(-len(values) // _BUCKETS)
        padding = np.full(-len(values) % width, np.nan)
        buckets = np.concatenate([values, padding]).reshape(-1, width)
        lowest = np.nan_to_num(buckets, nan=np.inf).argmin(axis=1)
        highest = np.nan_to_num(buckets, nan=-np.inf).argmax(axis=1)
        rows = np.unique(np.stack([lowest, highest]) + rows[::width])
    return rows.astype(np.float64), values[rows]


def _keep_limit_in_view(ax: Axes, values: Array, limits: Array) -> None:
    """A fault can be thousands of times the limit, which a linear axis would flatten."""
    usable = limits[np.isfinite(limits) & (limits > 0)]
    if usable.size and np.nanmax(values) > 10 * (typical := np.median(usable)):
        threshold = 10 ** np.floor(np.log10(typical))
        ax.set_yscale("symlog", linthresh=threshold, linscale=0.5)
        ax.set_ylabel(f"{ax.get_ylabel()}\n(logarithmic above {threshold:g})")
        top = 2 * np.max(values[np.isfinite(values)], initial=usable.max())
        powers = np.arange(np.log10(threshold), np.log10(top))
        stride = -(-len(powers) // 6)
        # With ticks far apart, the one at the threshold would collide with zero.
        ax.set_yticks([0, *10 ** powers[stride - 1 :: stride]])
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.set_ylim(top=top)
