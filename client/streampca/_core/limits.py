"""The stated limits, which both ends check before they allocate."""

from streampca._core.errors import InvalidArgumentError, ResourceExhaustedError, quote

MAX_FEATURES = 131_072
# Lags, imputing and Score work on d × d matrices for every revision.
MAX_MONITORED_FEATURES = 4096
MAX_LAGS = 100
MAX_MESSAGE_BYTES = 64 << 20
MAX_STATE_BYTES = 1 << 30
MAX_NAME_LENGTH = 256
# Counts and revisions are signed 64-bit integers in the store.
MAX_INTEGER = 2**63 - 1
MAX_SAMPLES = 2**53
# With these, no weighted sum of squares over MAX_SAMPLES rows overflows.
MAX_VALUE = 1e100
MAX_WEIGHT = 1e30


def check_width(n_features: int) -> None:
    if not 1 <= n_features <= MAX_FEATURES:
        raise InvalidArgumentError(
            f"got {n_features:,} columns; from 1 to {MAX_FEATURES:,} are allowed", "COLUMN_LIMIT"
        )


def check_monitored_width(n_features: int, what: str) -> None:
    if n_features > MAX_MONITORED_FEATURES:
        raise InvalidArgumentError(
            f"{what} allows {MAX_MONITORED_FEATURES:,} columns, lagged ones included; "
            f"this model has {n_features:,}",
            "COLUMN_LIMIT",
        )


def state_bytes(n_samples: int, n_features: int) -> int:
    """The size of a model's scatter matrix, in the smaller of its two forms."""
    return 8 * min(n_samples, n_features) * n_features


def check_state(n_samples: int, n_features: int) -> None:
    if state_bytes(n_samples, n_features) > MAX_STATE_BYTES:
        raise ResourceExhaustedError(
            f"{n_samples:,} rows of {n_features:,} columns pass the limit of 1 GiB on a model's "
            f"state; at this width a model holds {MAX_STATE_BYTES // (8 * n_features):,} rows",
            "STATE_LIMIT",
        )
    if n_samples > MAX_SAMPLES:
        raise ResourceExhaustedError(
            f"got {n_samples:,} rows in all; a model counts up to {MAX_SAMPLES:,}", "STATE_LIMIT"
        )


def check_name(kind: str, name: object) -> None:
    """Refuse an ID or a tag that could not be shown, typed and stored as it is."""
    if not (
        isinstance(name, str)
        and 0 < len(name) <= MAX_NAME_LENGTH
        and name.isprintable()
        and name == name.strip()
    ):
        length = f" ({len(name):,} characters)" if isinstance(name, str) else ""
        raise InvalidArgumentError(
            f"the {kind} is {quote(name)}{length}; it must be 1 to {MAX_NAME_LENGTH} printable "
            "characters, with no space at either end",
            "INVALID_NAME",
        )


def check_integer(kind: str, value: int) -> None:
    if not 1 <= value <= MAX_INTEGER:
        raise InvalidArgumentError(
            f"the {kind} is {value}; it must be from 1 to {MAX_INTEGER}", "INVALID_NUMBER"
        )
