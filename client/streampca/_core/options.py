"""A model's options. Each is declared here and in the proto, and every other layer follows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Final, Literal, NamedTuple, TypedDict, get_args

from streampca._core.errors import FailedPreconditionError, InvalidArgumentError, quote
from streampca._core.limits import MAX_FEATURES, MAX_LAGS, check_monitored_width
from streampca._core.pickles import public

ALL: Final = "all"
Components = int | float | Literal["all"]
Missing = Literal["refuse", "skip", "impute"]


class OptionSpec(NamedTuple):
    default: Any
    help: str
    is_valid: Callable[[Any], bool]
    # The valid values, in words that follow "give".
    allowed: str
    # Whether it acts on rows as they are learned, and not only on the components.
    changes_moments: bool


def _option(**spec: Any) -> Any:
    return field(default=None, metadata={"spec": OptionSpec(**spec)})


def _switch(help: str, *, changes_moments: bool) -> Any:
    return _option(
        default=False,
        help=help,
        is_valid=lambda value: type(value) is bool,
        allowed="True or False",
        changes_moments=changes_moments,
    )


def _is_components(value: Any) -> bool:
    if type(value) is int:
        return 1 <= value <= MAX_FEATURES
    return 0 < value <= 1 if type(value) is float else type(value) is str and value == ALL


@public
@dataclass(frozen=True, slots=True, eq=False)
class Options:
    """How rows become components. In a request, None means that the option was not given."""

    n_components: Components | None = _option(
        default=ALL,
        help="a count such as 2, or a share of the variance such as 0.95",
        is_valid=_is_components,
        allowed="a count from 1 to the number of columns, or a share of the variance in (0, 1]",
        changes_moments=False,
    )
    whiten: bool | None = _switch("scale scores to unit variance", changes_moments=False)
    standardize: bool | None = _switch(
        "divide each column by its standard deviation", changes_moments=False
    )
    half_life: float | None = _option(
        default=math.inf,
        help="the number of later rows that halves a row's weight",
        is_valid=lambda value: type(value) is float and value >= 1,
        allowed="a number of rows, at least 1",
        changes_moments=True,
    )
    lags: int | None = _option(
        default=0,
        help="how many earlier rows are appended to each row",
        is_valid=lambda value: type(value) is int and 0 <= value <= MAX_LAGS,
        allowed=f"a count from 0 to {MAX_LAGS}",
        changes_moments=True,
    )
    missing: Missing | None = _option(
        default="refuse",
        help="what to do with a row that lacks a value",
        is_valid=lambda value: value in get_args(Missing),
        allowed="'refuse', 'skip' or 'impute'",
        changes_moments=True,
    )

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            if not SPECS[name].is_valid(value):
                raise InvalidArgumentError(
                    f"{name} is {quote(value)}; give {SPECS[name].allowed}", "INVALID_OPTION"
                )

    def given(self) -> dict[str, Any]:
        """The options that are not None, by name."""
        return {name: value for name in SPECS if (value := getattr(self, name)) is not None}

    @property
    def forgetting(self) -> float | None:
        """The half-life, or None if nothing is forgotten."""
        return None if self.half_life == math.inf else self.half_life

    @property
    def allows_gaps(self) -> bool:
        return self.missing in ("skip", "impute")

    @property
    def depends_on_earlier_rows(self) -> bool:
        """Whether a batch can only be summarized where the model is."""
        return bool(self.lags) or self.missing == "impute"

    def n_features(self, n_columns: int) -> int:
        """The model's width, for rows of this many columns."""
        return n_columns * (1 + (self.lags or 0))

    def n_columns(self, n_features: int) -> int:
        """The width of the rows that a model of this many features takes."""
        return n_features // self.n_features(1)

    def __eq__(self, other: object) -> bool:
        # By repr, because the count 1 and the share 1.0 are different options.
        return isinstance(other, Options) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def over(self, base: "Options") -> "Options":
        """These options, with those that were not given taken from `base`."""
        return replace(base, **self.given())

    def learns_like(self, other: "Options") -> bool:
        """Whether the same rows would add the same moments under both."""
        names = (name for name, spec in SPECS.items() if spec.changes_moments)
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def check_agrees_with(self, actual: "Options", model_id: str) -> None:
        for name, wanted in self.given().items():
            if repr(wanted) != repr(found := getattr(actual, name)):
                raise FailedPreconditionError(
                    f"model {quote(model_id)} has {name}={found!r}, not {wanted!r}",
                    "OPTIONS_CONFLICT",
                )

    def check_fits(self, n_columns: int) -> None:
        n_features = self.n_features(n_columns)
        if isinstance(self.n_components, int) and self.n_components > n_features:
            raise InvalidArgumentError(
                f"n_components is {self.n_components}, but the rows have {n_features} columns",
                "INVALID_OPTION",
            )
        if self.depends_on_earlier_rows:
            check_monitored_width(n_features, "a model with lags or imputing")


class OptionArguments(TypedDict, total=False):
    """`Options` as keyword arguments, for type checkers. A test keeps the two in step."""

    n_components: Components | None
    whiten: bool | None
    standardize: bool | None
    half_life: float | None
    lags: int | None
    missing: Missing | None


SPECS: Final[dict[str, OptionSpec]] = {each.name: each.metadata["spec"] for each in fields(Options)}
DEFAULTS: Final = Options(**{name: spec.default for name, spec in SPECS.items()})
