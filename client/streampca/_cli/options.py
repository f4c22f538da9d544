"""The arguments and the groups of options that commands share."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from streampca._cli.errors import UsageError
from streampca._cli.output import STANDARD_STREAM
from streampca._core.options import SPECS, Options

ModelId = Annotated[str, Argument(metavar="ID", help="The model.")]
NewId = Annotated[
    str | None, Option("--id", metavar="ID", help="The model.", show_default="the file's stem")
]
InputFile = Annotated[
    Path, Argument(metavar="FILE", help="The table, or - for standard input.", show_default=False)
]
OutputFile = Annotated[
    Path,
    Option("--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file.", show_default="stdout"),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Replace = Annotated[bool, Option("--replace", help="Replace the model if it exists.")]
FalseAlarmRate = Annotated[float, Option(help="The share of healthy rows that alarm.")]


def default_id(file: Path) -> str:
    if file == STANDARD_STREAM:
        raise UsageError("name a FILE, or give --id to name a model from standard input")
    return Path(file.name.removesuffix(".gz")).stem.strip()


def _option(panel: str, text: str, *flags: str, **settings: Any) -> Any:
    return Option(*flags, help=text, rich_help_panel=panel, show_default=False, **settings)


server_option, _model = partial(_option, "Server"), partial(_option, "Model")
_columns, _layout = partial(_option, "Columns"), partial(_option, "File layout")


def _count_or_share(text: str) -> int | float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise BadParameter(
            f"got {text!r}; give a count such as 2, or a share such as 0.95"
        ) from None


def _valid_word(name: str, word: str) -> str:
    if not SPECS[name].is_valid(word):
        raise BadParameter(f"got {word!r}; give {SPECS[name].allowed}")
    return word


def _delimiter(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise BadParameter(f"got {text!r}; give one ASCII character, tab or space")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise BadParameter(f"got {name!r}; give a name such as cp1252 or utf-16") from None
    return name


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


@dataclass(frozen=True)
class Version:
    revision: Annotated[int | None, _model("Use this revision.", min=1)] = None
    tag: Annotated[str | None, _model("Use the revision with this tag.")] = None

    def __post_init__(self) -> None:
        if self.revision is not None and self.tag is not None:
            raise UsageError("give --revision or --tag, not both")

    @property
    def is_given(self) -> bool:
        return self.revision is not None or self.tag is not None


@dataclass(frozen=True)
class ReadOptions:
    columns: Annotated[
        list[str] | None,
        _columns("Use only these: names, numbers or ranges, as in a,b,5-8.", metavar="LIST"),
    ] = None
    exclude: Annotated[list[str] | None, _columns("Treat these as labels.", metavar="LIST")] = None
    include: Annotated[
        list[str] | None, _columns("Use these though they look like labels.", metavar="LIST")
    ] = None
    na: Annotated[
        list[str] | None, _columns("A marker for missing values, such as -200.", metavar="VALUE")
    ] = None
    header: Annotated[
        bool | None, _layout("Whether the first line names the columns.", "--header/--no-header")
    ] = None
    skip: Annotated[
        int | None, _layout("Lines to pass over above the table.", min=0, metavar="N")
    ] = None
    footer: Annotated[
        int | None, _layout("Lines to pass over below the table.", min=0, metavar="N")
    ] = None
    delimiter: Annotated[
        str | None, _layout("One character, tab or space.", parser=_delimiter, metavar="CHAR")
    ] = None
    decimal: Annotated[
        DecimalMark | None, _layout("The decimal mark. The other one then groups thousands.")
    ] = None
    encoding: Annotated[
        str | None, _layout("Such as cp1252. UTF-8 by default.", parser=_encoding, metavar="NAME")
    ] = None
    transpose: Annotated[bool, _layout("Each line is a feature.", "--transpose")] = False


def _model_option(name: str) -> inspect.Parameter:
    """The flag for one of a model's options, made from its declaration."""
    spec, flags = SPECS[name], [f"--{name.replace('_', '-')}"]
    kind, text = type(spec.default), spec.help.capitalize()
    settings: dict[str, Any] = {} if kind is bool else {"metavar": "N"}
    if name == "n_components":
        flags, settings = ["--components", "-k"], {"parser": _count_or_share, "metavar": "K"}
    elif kind is str:
        settings = {"parser": partial(_valid_word, name), "metavar": "WORD"}
        text += f": {spec.allowed}"
    if kind is str:
        text += f". {spec.default.capitalize()} by default"
    annotation = Annotated[kind | None, _model(f"{text}.", *flags, **settings)]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each dataclass parameter into one option per field, and rebuild it for the call."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)
    }
    flat = [each for each in own if each.name not in groups]
    for group in groups.values():
        fields = inspect.signature(group).parameters.values()
        flat += [
            _model_option(each.name) if group is Options else each.replace(kind=each.KEYWORD_ONLY)
            for each in fields
        ]

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
        command(**given)

    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in flat}
    return gathered
