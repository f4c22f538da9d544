"""A run as Markdown: the setup, then one table for each section."""

import itertools
from collections.abc import Iterator, Sequence

from benchmarks.report import cells
from benchmarks.results import Result, Run

_LEGEND = (
    "Spread is half the interquartile range of the rounds. Error is the worst relative error "
    'against an exact solution. "Ours is" says how many times faster streampca was.'
)
_TITLES = {
    "cli": "Command line",
    "mqtt": "MQTT",
    "replicas": "PostgreSQL and replicas",
    "targets": "Headline comparisons",
    "wide": "Other calls, inputs and shapes",
}


def render(run: Run) -> str:
    """Return the whole text."""
    blocks = ["\n".join(f"- {name}: {value}" for name, value in run.setup.items()), _LEGEND]
    for section, results in itertools.groupby(run.results, lambda result: result.section):
        blocks.append(f"## {_TITLES.get(section, section.capitalize())}")
        for heads, alike in itertools.groupby(results, lambda result: cells.table(result)[0]):
            blocks.append("\n".join(_table(heads, list(alike))))
    return "\n\n".join(blocks)


def _table(heads: Sequence[str], results: list[Result]) -> Iterator[str]:
    rows: list[Sequence[str]] = []
    for result in results:
        title = f"**{result.title}**" + (" (FAILED)" if result.failures else "")
        for index, row in enumerate(cells.table(result)[1] or [[""] * len(heads)]):
            rows.append(["" if index else title, *row])
    # A section without targets needs no column for them.
    used = [any(column) for column in zip(*rows, strict=True)]
    rules = ["---", "---", *["--:"] * (len(heads) - 1)]
    for row in (["Work", *heads], rules, *rows):
        yield f"| {' | '.join(itertools.compress(row, used))} |"
