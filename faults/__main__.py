"""Break streampca on purpose, and check that it keeps its promises. Exits with 1 if it does not."""

import argparse
import signal
import sys
import time
from collections.abc import Callable

from faults import campaign, controls, corruption, frozen, malformed, promotion, syncing
from faults.disk import make_mounts_private
from faults.flawed import FLAWS
from faults.history import CannotRunError, Verdict
from faults.rig import STORES

_CHECKS: dict[str, Callable[[str, argparse.Namespace], Verdict]] = {
    "campaign": lambda store, asked: campaign.run(store, asked.faults, asked.seed, asked.without),
    "sync": lambda store, asked: syncing.run(store, asked.without),
    "malformed": lambda store, asked: malformed.run(
        store, asked.requests, asked.seed, asked.without
    ),
    "promotion": lambda _, asked: promotion.run(asked.seed, asked.without),
    "frozen": lambda store, asked: frozen.run(store, asked.without),
    "damage": lambda store, asked: corruption.run(
        store, max(1, asked.faults // 5), asked.seed, asked.without
    ),
    "controls": lambda store, asked: controls.run(store, asked.seed),
}
_EXAMPLES = 3


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m faults", description=__doc__)
    add = parser.add_argument
    add("--only", choices=_CHECKS, help="one check, in place of all")
    add("--store", choices=STORES, help="one kind of store, in place of both")
    add("--faults", type=_count, default=200, help="faults in a campaign (default 200)")
    add("--requests", type=_count, default=10_000, help="malformed requests (default 10,000)")
    add("--seed", type=int, default=0, help="fixes the faults, rows and requests, but not timing")
    add("--without", choices=FLAWS, help="take a safeguard out of the servers, to see a check fail")
    return parser


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"got {text}; give 1 or more")
    return int(text)


def _report(verdict: Verdict) -> None:
    for name, count in sorted(verdict.counts.items()):
        print(f"{count:>10,}  {name}")
    for kind, details in verdict.by_kind().items():
        print(f"{len(details):>10,}  VIOLATION: {kind}")
        for example in details[:_EXAMPLES]:
            print(f"{'':14}{example}")


def main() -> int:
    asked = _parser().parse_args()
    if (asked.only, asked.store) == ("promotion", "sqlite"):
        _parser().error("only PostgreSQL has a standby to promote")
    make_mounts_private()
    # Unwinding is what stops the servers and removes their stores.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    has_failed = False
    for name in [asked.only] if asked.only else _CHECKS:
        for store in [asked.store] if asked.store else STORES:
            if (name, store) == ("promotion", "sqlite"):
                continue
            print(f"{name} on {store}, seed {asked.seed}", flush=True)
            start = time.monotonic()
            try:
                verdict = _CHECKS[name](store, asked)
            except CannotRunError as error:
                verdict = Verdict(violations=[f"could not run: {error}"])
            _report(verdict)
            outcome = "FAILED" if verdict.violations else "passed"
            print(f"{outcome} in {time.monotonic() - start:.0f} s\n", flush=True)
            has_failed |= bool(verdict.violations)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
