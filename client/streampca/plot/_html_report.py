"""A model's plots on one HTML page, with no scripts and no external resources."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from io import BytesIO
from string import Template
from typing import Any

from matplotlib.figure import Figure

from streampca._client.results.display import as_html, counted, html_table, percent, printable
from streampca._client.results.model import Model
from streampca._client.results.reports import Report
from streampca.plot import _score_plots, _style
from streampca.plot._bar_charts import TOP_BARS, bars_size, contributions, loadings, scree
from streampca.plot._control_chart import CHART_SIZE, control_chart
from streampca.plot._report_series import ReportSeries

_MAX_COMPONENTS = 4
_MAX_SENSORS = 10


def report_html(
    model: Model,
    *,
    scores: Any = None,
    labels: Iterable[object] | None = None,
    reports: Report | Iterable[Report] | None = None,
    title: str | None = None,
) -> str:
    """A self-contained page. `scores` and their `labels` add the rows, and `reports` the alarms."""
    caption = "Scree plot. Each component's share of the total variance, and their running sum."
    sections = {
        "Variance": [_scrolling(as_html(model)), _figure(caption, (6.4, 3.6), scree, model)],
        "Scores and features": list(_score_figures(model, scores, labels)),
        "Loadings": list(_loadings(model)),
        "Monitoring": [] if reports is None else list(_monitoring(ReportSeries(reports))),
    }
    body = "\n".join(
        f"<h2>{heading}</h2>\n<section>\n{''.join(parts)}</section>"
        for heading, parts in sections.items()
        if parts
    )
    heading = printable(f"PCA of {model.id}" if title is None else title, 200)
    template = Template(files(__package__).joinpath("_html_report.html").read_text("utf-8"))
    page = template.substitute(title=escape(heading), body=body)
    # Pure ASCII reads the same whatever encoding the caller saves it in.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _score_figures(model: Model, scores: Any, labels: Iterable[object] | None) -> Iterator[str]:
    labels = None if labels is None or scores is None else list(labels)
    if scores is not None and _style.n_varying(model):
        caption = "Scores. Each point is a row."
        yield _figure(caption, (6.4, 5.2), _score_plots.scores, model, scores, labels)
    if _style.n_varying(model) >= 2:
        caption = "Biplot. A feature grows in the direction of its arrow."
        yield _figure(caption, (6.4, 5.2), _score_plots.biplot, model, scores, labels)


def _loadings(model: Model) -> Iterator[str]:
    size = bars_size(min(model.n_features, TOP_BARS))
    for number in range(1, min(_style.n_varying(model), _MAX_COMPONENTS) + 1):
        yield _figure(f"Loadings of pc{number}.", size, loadings, model, number)


def _monitoring(series: ReportSeries) -> Iterator[str]:
    def chart(statistic: str, caption: str) -> str:
        return _figure(caption, CHART_SIZE, control_chart, series.reports, statistic)

    yield chart("distance", "Control chart. A row alarms when its distance passes the limit.")
    if not series.n_scored:
        return
    if n_sensors := series.locate(series.worst_row())[0].sensors.shape[1]:
        caption = "Contributions. The sensors behind the row with the greatest distance."
        yield _figure(caption, bars_size(min(n_sensors, TOP_BARS)), contributions, series.reports)
    if (series.column("spe") > 0).any():
        yield chart("t2", "T², for diagnosis. How far a row lies along the kept components.")
        yield chart("spe", "SPE, for diagnosis. How far a row lies off the kept components.")
    if top_sensors := [name for r in series.reports for name in r.sensors[r.alarm, :1].flat]:
        yield _sensor_table(top_sensors)


def _sensor_table(top_sensors: Sequence[Any]) -> str:
    rows = [
        (printable(name, 60), f"{count:,}", percent(count / len(top_sensors)))
        for name, count in Counter(top_sensors).most_common(_MAX_SENSORS)
    ]
    caption = f"The sensors most often named first, in {counted(len(top_sensors), 'alarm')}"
    headings, sides = ("Sensor", "Alarms", "Share"), ("left", "right", "right")
    return _scrolling(html_table(caption, headings, rows, sides))


def _scrolling(table: str) -> str:
    return f'<div class="table">{table}</div>\n'


def _figure(caption: str, size: tuple[float, float], draw: Callable[..., Any], *args: Any) -> str:
    figure, png = Figure(size, dpi=180, layout="constrained"), BytesIO()
    draw(*args, ax=figure.add_subplot())
    figure.savefig(png, format="png", dpi="figure", metadata={"Software": None})
    source, text = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}", escape(caption)
    return f'<figure><img alt="{text}" src="{source}"><figcaption>{text}</figcaption></figure>\n'
