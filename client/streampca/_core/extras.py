"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an extra, so that a missing one names what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which comes with streampca's {extra!r} extra; "
            f"in streampca's directory, run: pip install '.[{extra}]'",
            name=error.name,
        ) from None
