"""A model as a table, for a terminal or a notebook. Any name is safe in either."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from streampca._core.model import ModelAttributes

_HEADINGS = "Component", "Variance", "Share", "Cumulative", "Leading loadings"
_MAX_ROWS = 20
_MAX_LOADINGS = 3
_NAME_LENGTH = 28
_MIDDLE_LENGTH = 13


def as_text(model: ModelAttributes) -> str:
    """Each component's variance, share, cumulative share and leading loadings."""
    rows = [_HEADINGS, *_rows(model)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), leading]).rstrip()
        for name, *figures, leading in rows
    ]
    return "\n".join([summary(model), "", *lines])


def as_html(model: ModelAttributes) -> str:
    """The table of `as_text`, as a fragment of HTML."""
    sides = "left", "right", "right", "right", "left"
    return html_table(summary(model), _HEADINGS, _rows(model), sides)


def html_table(
    caption: str, headings: Sequence[str], rows: Iterable[Sequence[str]], sides: Sequence[str]
) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        parts = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    # The classes keep a notebook's MathJax from reading two dollar signs as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">\n'
        f'<caption style="caption-side:top;text-align:left">{escape(caption)}</caption>\n'
        f"<thead>{line('th', headings)}</thead>\n"
        f"<tbody>\n{''.join(line('td', row) for row in rows)}</tbody>\n</table>"
    )


def summary(model: ModelAttributes) -> str:
    options = model.options
    facts = [
        counted(model.n_samples, "row"),
        counted(model.n_features, "feature"),
        counted(model.n_components, "component"),
        f"rank {model.rank:,}" if model.rank < model.n_features else "",
        "standardized" if options.standardize else "",
        "whitened" if options.whiten else "",
        counted(options.lags, "lag") if options.lags else "",
        f"half-life {options.forgetting:g}" if options.forgetting else "",
    ]
    name = printable(model.id, 60)
    return f"Model {name}, revision {model.revision}: {', '.join(filter(None, facts))}"


def feature_name(model: ModelAttributes, index: int) -> str:
    """A feature's name as it is shown, or its position if it has none."""
    if model.feature_names:
        return distinct_name(model.feature_names[index], model.feature_names)
    lag, column = divmod(index, model.options.n_columns(model.n_features))
    return f"column {column}[t-{lag}]" if lag else f"column {column}"


def printable(text: str, length: int = _NAME_LENGTH) -> str:
    """One line with control characters spelled out, cut in the middle if it is too long."""
    shown = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    if len(shown) <= length:
        return shown
    # Long names tend to differ at the end, in a number, a unit or a lag.
    return f"{shown[: length // 2 - 1]}…{shown[length // 2 - length :]}"


def distinct_name(name: str, others: Iterable[str]) -> str:
    """Shorten a name like `printable`, but keep the part in which it differs from the others.

    >>> names = [f"Temperature of reactor {each} cooling water outlet" for each in "AB"]
    >>> distinct_name(names[0], names)
    'Tempera…ctor A cool…outlet'
    """
    if len(name) <= _NAME_LENGTH:
        return printable(name)
    head, tail = name[: _NAME_LENGTH // 2 - 1], name[-_NAME_LENGTH // 2 :]
    alike = {name, *(each for each in others if each.startswith(head) and each.endswith(tail))}
    if len(alike) == 1:
        return printable(name)
    start = _shared_length(alike)
    stop = max(start, len(name) - _shared_length({each[::-1] for each in alike}))
    context = max(0, _MIDDLE_LENGTH - 1 - (stop - start)) // 2
    middle = printable(name[start - context : stop + context], _MIDDLE_LENGTH)
    return printable(f"{name[:7]}…{middle}…{name[-6:]}")


def percent(share: float, decimals: int = 1) -> str:
    """A share that never reads as nothing or as everything, unless it is."""
    step = 0.01 / 10**decimals
    if 0 < share < step / 2:
        return f"<{step:.{decimals}%}"
    if 1 - step / 2 <= share < 1 - 1e-12:
        return f">{1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def largest(sizes: np.typing.NDArray[np.float64], count: int) -> list[int]:
    """The positions of the largest sizes, largest first, with ties up to rounding in order."""
    return list(map(int, np.argsort(-sizes.astype(np.float32), kind="stable")[:count]))


def _shared_length(texts: set[str]) -> int:
    """The length of their common prefix."""
    first, last = min(texts), max(texts)
    return next((i for i, each in enumerate(first) if each != last[i]), len(first))


def _rows(model: ModelAttributes) -> list[tuple[str, ...]]:
    cumulative = np.cumsum(model.explained_variance_ratio)

    def row(index: int) -> tuple[str, ...]:
        return (
            f"pc{index + 1}",
            f"{model.explained_variance[index]:#.5g}".rstrip("."),
            percent(model.explained_variance_ratio[index], 2),
            percent(cumulative[index], 2),
            _leading_loadings(model, index),
        )

    count = model.n_components
    if count <= _MAX_ROWS:
        return [row(index) for index in range(count)]
    first = [row(index) for index in range(_MAX_ROWS - 2)]
    return [*first, (f"({count - len(first) - 1:,} more)", "", "", "", ""), row(count - 1)]


def _leading_loadings(model: ModelAttributes, index: int) -> str:
    if index >= model.rank:
        return "(no variance)"
    loadings = model.components[index]
    leading = largest(abs(loadings), _MAX_LOADINGS)
    peak = abs(loadings[leading[0]])
    decimals = 2 if peak >= 0.1 else 4
    return ", ".join(
        f"{loadings[each]:+.{decimals}f} {feature_name(model, each)}"
        for each in leading
        if abs(loadings[each]) >= peak / 20
    )
