"""The cells of the tables, which the terminal and Markdown share."""

import math

from benchmarks.results import Figure, Result, Standing

STANDING_HEADS = ("Contestant", "Median", "Spread", "Ours is", "Target", "Error")
FIGURE_HEADS = ("Figure", "Measured", "At most")
VERDICTS = {True: "met", False: "MISSED"}


def number(value: float) -> str:
    """Round to three significant digits, without an exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value else 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def speed(result: Result, standing: Standing) -> str:
    """Give the median as a rate or as a time, whichever the case asks for."""
    if result.rate_of:
        return f"{number(1 / standing.median)} {result.rate_of}/s"
    if standing.median >= 1:
        return f"{number(standing.median)} s"
    return f"{number(standing.median * 1e3)} ms"


def ratio(result: Result, standing: Standing) -> str:
    """Say how many times as fast as this entry ours is."""
    return f"{number(result.ratio(standing))}×"


def target(result: Result, standing: Standing) -> str:
    """Give the target against this entry and its verdict, or nothing if there is none."""
    met = result.met(standing)
    return "" if met is None else f"{standing.target:g}×, {VERDICTS[met]}"


def standing_cells(result: Result, standing: Standing) -> tuple[str, ...]:
    """Return the cells under `STANDING_HEADS`."""
    return (
        standing.name,
        speed(result, standing),
        f"±{standing.spread:.0%}",
        "" if standing.role == "ours" else ratio(result, standing),
        target(result, standing),
        "" if standing.error is None else f"{standing.error:.0e}",
    )


def figure_cells(figure: Figure) -> tuple[str, ...]:
    """Return the cells under `FIGURE_HEADS`."""
    unit = figure.unit if figure.unit == "×" else f" {figure.unit}"
    bound = "" if figure.met is None else f"{figure.at_most:g}{unit}, {VERDICTS[figure.met]}"
    return figure.name, number(figure.value) + unit, bound


def table(result: Result) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Return the heads and the rows of a result of either kind."""
    if result.figures:
        return FIGURE_HEADS, [figure_cells(figure) for figure in result.figures]
    return STANDING_HEADS, [standing_cells(result, standing) for standing in result.standings]
