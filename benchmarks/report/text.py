"""What a run prints as it goes."""

from benchmarks.report import cells
from benchmarks.results import Result, Run

_WIDTHS = (20, 8, 10, 14, 8)  # of the columns after the first, which takes what is left
_LINE_WIDTH = 92


def result(found: Result) -> str:
    """Return one case as a small table."""
    heads, rows = cells.table(found)
    widths = _WIDTHS if found.standings else (14, 18)
    lines = [f"{found.title}  [{found.name}]"]
    for first, *rest in [heads, *rows] if rows else ():
        aligned = "".join(cell.rjust(width) for cell, width in zip(rest, widths, strict=True))
        lines.append(f"  {first.ljust(_LINE_WIDTH - sum(widths))}{aligned}".rstrip())
    return "\n".join([*lines, *(f"  FAILED: {failure}" for failure in found.failures)])


def summary(run: Run, seconds: float) -> str:
    """Return the setup, the count of targets met, and the cases that need attention."""
    verdicts = [verdict for found in run.results for verdict in found.verdicts()]
    lines = [f"{name}: {value}" for name, value in run.setup.items()]
    lines.append(f"\n{sum(verdicts)} of {len(verdicts)} targets met, in {seconds:.0f} s")
    for found in run.results:
        if found.failures:
            lines.append(f"Failed: {found.name}")
        elif not all(found.verdicts()):
            lines.append(f"Missed: {found.name}")
    return "\n".join(lines)
