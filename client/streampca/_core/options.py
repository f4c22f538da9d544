"""A model's options, as a caller gives them and as a model has them."""

import math
from dataclasses import dataclass, fields, replace
from typing import Final, Literal, get_args

from streampca._core.errors import FailedPreconditionError, InvalidArgumentError, quote
from streampca._core.limits import MAX_FEATURES, MAX_LAGS, check_monitored_width

ALL: Final = "all"
Components = int | float | Literal["all"]
Missing = Literal["refuse", "skip", "impute"]


@dataclass(frozen=True, slots=True, eq=False)
class Options:
    """How rows become components. In a request, None leaves an option unsaid."""

    n_components: Components | None = None
    whiten: bool | None = None
    standardize: bool | None = None
    half_life: float | None = None
    lags: int | None = None
    missing: Missing | None = None

    def __post_init__(self) -> None:
        wanted = self.n_components
        is_count = type(wanted) is int and 1 <= wanted <= MAX_FEATURES
        is_share = type(wanted) is float and 0 < wanted <= 1
        self._require(
            "n_components",
            is_count or is_share or (type(wanted) is str and wanted == ALL),
            "a count from 1 to the number of columns, or a share of the variance in (0, 1]",
        )
        self._require("whiten", type(self.whiten) is bool, "True or False")
        self._require("standardize", type(self.standardize) is bool, "True or False")
        is_life = type(self.half_life) is float and self.half_life >= 1
        self._require("half_life", is_life, "a number of rows, at least 1")
        is_lags = type(self.lags) is int and 0 <= self.lags <= MAX_LAGS
        self._require("lags", is_lags, f"a count from 0 to {MAX_LAGS}")
        self._require("missing", self.missing in get_args(Missing), "'refuse', 'skip' or 'impute'")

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

    def __eq__(self, other: object) -> bool:
        # By repr, because the count 1 and the share 1.0 are different options.
        return isinstance(other, Options) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def over(self, base: "Options") -> "Options":
        """These options, with the unsaid ones taken from `base`."""
        return replace(
            base, **{f.name: v for f in fields(self) if (v := getattr(self, f.name)) is not None}
        )

    def check_agrees_with(self, actual: "Options", model_id: str) -> None:
        for field in fields(self):
            wanted, found = getattr(self, field.name), getattr(actual, field.name)
            if wanted is not None and repr(wanted) != repr(found):
                raise FailedPreconditionError(
                    f"model {quote(model_id)} has {field.name}={found!r}, not {wanted!r}",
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

    def _require(self, name: str, is_valid: bool, allowed: str) -> None:
        if not is_valid and (value := getattr(self, name)) is not None:
            raise InvalidArgumentError(
                f"{name} is {quote(value)}; give {allowed}", "INVALID_OPTION"
            )


DEFAULTS: Final = Options(
    n_components=ALL, whiten=False, standardize=False, half_life=math.inf, lags=0, missing="refuse"
)
