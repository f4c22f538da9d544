"""A model's options, as a caller gives them and as a model has them."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Final, Literal

from streampca.errors import FailedPreconditionError, InvalidArgumentError, quote
from streampca.limits import MAX_FEATURES

ALL: Final = "all"
Components = int | float | Literal["all"]


@dataclass(frozen=True, slots=True, eq=False)
class Options:
    """How rows become components. In a request, None leaves an option unsaid."""

    n_components: Components | None = None
    whiten: bool | None = None
    standardize: bool | None = None

    def __post_init__(self) -> None:
        wanted = self.n_components
        is_count = type(wanted) is int and 1 <= wanted <= MAX_FEATURES
        is_share = type(wanted) is float and 0 < wanted <= 1
        if not (wanted in (None, ALL) or is_count or is_share):
            raise InvalidArgumentError(
                f"n_components is {quote(wanted)}; give a count from 1 to the number of columns, "
                "or a share of the variance in (0, 1]",
                "INVALID_OPTION",
            )
        for name in ("whiten", "standardize"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise InvalidArgumentError(
                    f"{name} is {quote(value)}; give True or False", "INVALID_OPTION"
                )

    def __eq__(self, other: object) -> bool:
        # By repr, because the count 1 and the share 1.0 are different options.
        return isinstance(other, Options) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def over(self, base: "Options") -> "Options":
        """These options, with the unsaid ones taken from `base`."""
        return replace(base, **{k: v for k, v in asdict(self).items() if v is not None})

    def check_agrees_with(self, actual: "Options", model_id: str) -> None:
        for field in fields(self):
            wanted, found = getattr(self, field.name), getattr(actual, field.name)
            if wanted is not None and repr(wanted) != repr(found):
                raise FailedPreconditionError(
                    f"model {quote(model_id)} has {field.name}={found!r}, not {wanted!r}",
                    "OPTIONS_CONFLICT",
                )

    def check_fits(self, n_features: int) -> None:
        if isinstance(self.n_components, int) and self.n_components > n_features:
            raise InvalidArgumentError(
                f"n_components is {self.n_components}, but the rows have {n_features} columns",
                "INVALID_OPTION",
            )


DEFAULTS: Final = Options(n_components=ALL, whiten=False, standardize=False)
