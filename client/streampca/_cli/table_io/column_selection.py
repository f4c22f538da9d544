"""Which columns are features, and which are carried along as labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from streampca._cli.errors import InputError
from streampca._cli.options import ReadOptions
from streampca._cli.output import note
from streampca._cli.table_io.column_types import ColumnType, infer_type, rises_evenly
from streampca._cli.table_io.source import Source
from streampca._client.results.display import counted
from streampca._client.results.scores import score_names
from streampca._core.columns import Columns
from streampca._core.errors import quote, quote_some

_NUMERIC_LABELS = {ColumnType.ID, ColumnType.TIME, ColumnType.CLASS}
_MAX_NAMED = 20


@dataclass(frozen=True)
class Selection:
    """`guessed` are the columns that were left out because of their type, not by request."""

    features: Sequence[int]
    labels: Sequence[int]
    guessed: Mapping[int, ColumnType]


def select(
    source: Source, options: ReadOptions, expected: Columns | None, learn: bool
) -> Selection:
    """`expected` are the columns of the model, if there is one already."""
    excluded, included = _find_all(source, options.exclude), _find_all(source, options.include)
    kinds = {c: infer_type(source, c) for c in range(source.width)}
    offered = [column for column in kinds if column not in excluded]
    is_guess = False
    if options.columns:
        asked = dict.fromkeys(_find_all(source, options.columns) + included)
        features = [column for column in asked if column in offered]
        offered = features
    else:
        features = [c for c in offered if kinds[c] is ColumnType.MEASUREMENT or c in included]
        is_guess = not (expected and expected.names and source.header)
    if expected is not None and expected.names and source.header:
        features = _by_name(source, offered, expected.names)
    elif expected is not None:
        features = _by_position(source, features, {c: kinds[c] for c in offered}, expected)
    used = set(features)
    rest = {column: kind for column, kind in kinds.items() if column not in used}
    labels = [c for c, kind in rest.items() if kind is not ColumnType.EMPTY or source.given_name(c)]
    guessed = {c: kind for c, kind in rest.items() if is_guess and c not in excluded}
    if not features:
        listed = quote_some([f"{source.name(column)} ({kinds[column]})" for column in rest])
        raise InputError(f"none of {listed} is left as a measurement; name some with --columns")
    _refuse_repeated_names(source, features)
    for column in features if is_guess and expected is None else ():
        if column not in included and rises_evenly(source, column):
            note(
                f"Warning: {source.describe(column)} rises in even steps, like a time or an index. "
                f"If it is one, give --exclude {column + 1}."
            )
    # A model without names takes columns by position, so it would later misread the same file.
    if learn and expected is None and not source.header and features != sorted(features):
        raise InputError(
            "it has no header, so the model could not remember another order of its columns; "
            "list them from left to right"
        )
    if learn and labels:
        _note_left_out(source, labels, guessed)
    return Selection(features, labels, guessed)


def score_columns(source: Source) -> Columns | None:
    """The columns pc1, pc2 and so on, if the header has them."""
    count = sum(bool(re.fullmatch(r"pc[0-9]+", name)) for name in source.header or ())
    return Columns(count, score_names(count)) if count else None


def find_column(source: Source, wanted: str) -> int:
    found = _find_all(source, [wanted])
    if len(found) != 1:
        raise InputError(f"{quote(wanted)} is {len(found)} columns; give one")
    return found[0]


def _find_all(source: Source, lists: Sequence[str] | None) -> list[int]:
    """A name takes precedence over a number, and may contain a comma."""
    if not lists:
        return []
    names, found = [source.name(column) for column in range(source.width)], []
    for item in (
        p.strip() for each in lists for p in ([each] if each in names else each.split(","))
    ):
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item)
        if item in names:
            found += [column for column, name in enumerate(names) if name == item]
        elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= source.width:
            found += range(int(span[1]) - 1, int(span[2] or span[1]))
        else:
            raise InputError(
                f"it has no column {quote(item)}; give a number from 1 to {source.width}, or one "
                f"of {quote_some(names)}"
            )
    return found


def _by_name(source: Source, offered: Sequence[int], wanted: Sequence[str]) -> list[int]:
    places = {source.name(column): column for column in offered}
    if absent := [name for name in wanted if name not in places]:
        raise InputError(
            f"the model needs the columns {quote_some(absent)}, which are not among "
            f"{quote_some(list(places))}"
        )
    needed = set(wanted)
    _refuse_repeated_names(source, [c for c in offered if source.name(c) in needed])
    return [places[name] for name in wanted]


def _by_position(
    source: Source, features: list[int], kinds: Mapping[int, ColumnType], expected: Columns
) -> list[int]:
    not_text = [column for column, kind in kinds.items() if kind is not ColumnType.TEXT]
    numeric = [column for column in not_text if kinds[column] is not ColumnType.EMPTY]
    for choice in (features, numeric, not_text):
        if len(choice) == expected.count:
            if expected.names:
                note(
                    f"There is no header, so the columns are taken as {quote_some(expected.names)}."
                )
            return choice
    advice = ", or send the header too, as tail -n +1 -f does" if expected.names else ""
    raise InputError(
        f"it has {counted(len(features), 'column')} of measurements, and the model has "
        f"{expected.count:,}; choose them with --columns{advice}"
    )


def _refuse_repeated_names(source: Source, columns: Sequence[int]) -> None:
    for name, count in Counter(map(source.name, columns)).items():
        if count > 1:
            first, second, *_ = (c + 1 for c in columns if source.name(c) == name)
            raise InputError(
                f"columns {first} and {second} are both named {quote(name)}; rename one, "
                f"or give --exclude {second}"
            )


def _note_left_out(source: Source, labels: list[int], guessed: Mapping[int, ColumnType]) -> None:
    named = [source.name(c) + (f" ({guessed[c]})" if c in guessed else "") for c in labels]
    more = f" and {len(named) - _MAX_NAMED:,} more" if len(named) > _MAX_NAMED else ""
    advice = " To use one that holds numbers, give --include NAME."
    note(
        f"Not used as features: {', '.join(named[:_MAX_NAMED])}{more}."
        + (advice if _NUMERIC_LABELS & set(guessed.values()) else "")
    )
