"""A run as Markdown: a table row for each piece of work, section by section, then the setup.

Every contestant, with its spread and its error, is in the terminal's output and in the JSON.
"""

import itertools
from collections.abc import Iterable, Iterator

from benchmarks.report import cells
from benchmarks.results import Figure, Result, Role, Run, Standing

_TITLES = {
    "cli": "Command line",
    "conditioning": "Dependent columns and wild rows",
    "mqtt": "MQTT",
    "replicas": "PostgreSQL and replicas",
    "targets": "Headline comparisons",
    "wide": "Other calls, inputs and shapes",
}
# A peer with a larger relative error is marked as approximate. docs/performance.md quotes this.
_APPROXIMATE = 1e-4

Row = dict[str, str]  # cells by the head of their column


def render(run: Run) -> str:
    """Return the whole text."""
    blocks = []
    for section, results in itertools.groupby(run.results, lambda result: result.section):
        blocks.append(f"## {_TITLES.get(section, section.capitalize())}")
        blocks.extend(map(_table, _tables(results)))
    setup = "\n".join(f"- {name}: {value}" for name, value in run.setup.items())
    return "\n\n".join([*blocks, "## Setup", setup])


def _tables(results: Iterable[Result]) -> Iterator[list[Row]]:
    for are_comparisons, group in itertools.groupby(results, lambda each: bool(each.standings)):
        alike = list(group)
        yield list(map(_comparison, alike)) if are_comparisons else _checks(alike)


def _comparison(result: Result) -> Row:
    peers, limits = _with_role(result, "peer"), _with_role(result, "limit")
    peer = min(peers, key=lambda standing: standing.median, default=None)
    # The work includes every bare operation, so the slowest of them is the tightest limit.
    limit = max(limits, key=lambda standing: standing.median, default=None)
    targets = [standing for standing in result.standings if standing.target is not None]
    targets.sort(key=lambda standing: standing is not peer)
    return {
        "Work": _title(result),
        "streampca": cells.speed(result, result.standings[0]),
        "Fastest peer": _contestant(result, peer) if peer else "",
        "Ratio": cells.ratio(result, peer) if peer else "",
        "Limit": _contestant(result, limit) if limit else "",
        "Target": "<br>".join(_target(result, each, is_peer=each is peer) for each in targets),
    }


def _with_role(result: Result, role: Role) -> list[Standing]:
    return [standing for standing in result.standings if standing.role == role]


def _contestant(result: Result, standing: Standing) -> str:
    return f"{cells.speed(result, standing)} ({_name(standing)})"


def _name(standing: Standing) -> str:
    return standing.name + ("†" if (standing.error or 0) > _APPROXIMATE else "")


def _target(result: Result, standing: Standing, *, is_peer: bool) -> str:
    """Name the contestant and give the ratio, unless they are the row's fastest peer's."""
    if is_peer:
        return cells.target(result, standing)
    verdict = cells.VERDICTS[bool(result.met(standing))]
    return f"{standing.target:g}× {_name(standing)}: {verdict} at {cells.ratio(result, standing)}"


def _checks(results: list[Result]) -> list[Row]:
    """Give each figure a column if several checks have the same ones, or else list them."""
    names = {tuple(figure.name for figure in result.figures) for result in results}
    in_columns = len(results) > 1 and len(names) == 1
    rows = []
    for result in results:
        found = {figure.name: _measured(figure) for figure in result.figures}
        listed = "<br>".join(f"{name}: {value}" for name, value in found.items())
        rows.append({"Work": _title(result)} | (found if in_columns else {"Measured": listed}))
    return rows


def _measured(figure: Figure) -> str:
    _, value, bound = cells.figure_cells(figure)
    return f"{value} (at most {bound})" if bound else value


def _title(result: Result) -> str:
    return result.title + (" (FAILED)" if result.failures else "")


def _table(rows: list[Row]) -> str:
    # A section without targets, peers or limits needs no column for them.
    heads = [head for head in rows[0] if any(row[head] for row in rows)]
    rules = ["--:" if head in ("streampca", "Ratio") else "---" for head in heads]
    lines = [heads, rules, *([row[head] for head in heads] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
