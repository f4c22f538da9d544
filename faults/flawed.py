"""A server with one safeguard taken out, to show that the checks notice.

python -m faults.flawed FLAW [the server's flags]
"""

import sys
from collections.abc import Callable

from tests.support.servers import COMMAND


def command(flaw: str | None) -> list[str]:
    return COMMAND if flaw is None else [sys.executable, "-m", "faults.flawed", flaw]


def _without_deduplication() -> None:
    from streampca_server.registry.claims import Claim

    Claim.is_repeat_after = lambda self, receipt: False  # type: ignore[method-assign]


def _without_syncing() -> None:
    from streampca_server.storage import postgres, sqlite

    sqlite._PRAGMAS += ("synchronous = NORMAL",)  # type: ignore[assignment]
    postgres._SESSION += "; SET synchronous_commit = off"


FLAWS: dict[str, Callable[[], None]] = {
    "deduplication": _without_deduplication,
    "syncing": _without_syncing,
}

if __name__ == "__main__":
    from streampca_server.__main__ import main

    FLAWS[sys.argv.pop(1)]()
    main()
