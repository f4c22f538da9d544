"""One picture of the headline comparisons."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from benchmarks.report.cells import number
from benchmarks.results import Run

_MET, _MISSED, _INK, _FAINT = "#3b7cb8", "#e09b3d", "#222222", "#6b6b6b"


def draw(run: Run, path: Path) -> None:
    """Save bars of how many times faster streampca is, with a mark at each target."""
    bars = [
        (result, standing, standing.target)
        for result in run.results
        for standing in result.standings
        if result.section == "targets" and standing.target is not None
    ]
    if not bars:
        raise ValueError("the run has no headline comparison")
    figure = Figure(figsize=(9, 1.3 + 0.42 * len(bars)), layout="constrained")
    axes = figure.subplots()
    beside = axes.get_yaxis_transform()
    for y, (result, standing, target) in enumerate(bars):
        ratio = result.ratio(standing)
        # Bars grow from 1×, so one that points left is a loss.
        axes.barh(y, ratio - 1, 0.6, left=1, color=_MET if result.met(standing) else _MISSED)
        axes.vlines(target, y - 0.42, y + 0.42, color=_INK, linewidth=2)
        axes.text(max(ratio, target, 1) * 1.08, y, f"{number(ratio)}×", va="center", color=_INK)
        axes.text(-0.01, y + 0.02, result.title, transform=beside, ha="right", color=_INK)
        peer = f"against {standing.name}"
        axes.text(-0.01, y + 0.38, peer, transform=beside, ha="right", color=_FAINT, size=8)
    ratios = [value for result, peer, target in bars for value in (result.ratio(peer), target)]
    axes.set(xscale="log", xlim=(min(*ratios, 1) * 0.85, max(ratios) * 1.7), yticks=[])
    axes.set_ylim(len(bars) - 0.4, -0.6)
    low, high = axes.get_xlim()
    ticks = [t for t in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500) if low < t < high]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.grid(axis="x", color="#e4e4e4")
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_title("How many times faster streampca is, through the service", loc="left")
    keys = [
        Patch(color=_MET, label="target met"),
        Patch(color=_MISSED, label="target missed"),
        Line2D([], [], color=_INK, marker="|", markersize=12, mew=2, linestyle="", label="target"),
    ]
    figure.legend(handles=keys, loc="outside lower right", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
