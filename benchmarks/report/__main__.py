"""Print saved results as Markdown, and draw their chart."""

import argparse
from pathlib import Path

from benchmarks.report import chart, markdown
from benchmarks.results import Run


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("results", type=Path, help="a file from `python -m benchmarks --json`")
    parser.add_argument("--chart", metavar="FILE", type=Path, help="a PNG or SVG file to write")
    arguments = parser.parse_args()
    run = Run.load(arguments.results)
    print(markdown.render(run))
    if arguments.chart:
        chart.draw(run, arguments.chart)


if __name__ == "__main__":
    main()
