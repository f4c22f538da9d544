"""Each check, run briefly on servers that lack a safeguard. It passes only if the check fails."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from faults import campaign, corruption, frozen, malformed, promotion, syncing
from faults.history import Verdict
from faults.saboteur import CONNECTIONS_CUT, REPLIES_LOST

Check = Callable[[str, int, str], Verdict]
# A flaw may show only when calls overlap in a certain way, which no seed can fix.
_ATTEMPTS = 3


def _campaign(kind: str, n_faults: int) -> Check:
    return lambda store, seed, flaw: campaign.run(store, n_faults, seed, flaw, [kind])


def _sync(store: str, _: int, flaw: str) -> Verdict:
    return syncing.run(store, flaw)


def _malformed(store: str, seed: int, flaw: str) -> Verdict:
    return malformed.run(store, 750, seed, flaw)


def _frozen(store: str, _: int, flaw: str) -> Verdict:
    return frozen.run(store, flaw)


def _damage(*columns: str) -> Check:
    return lambda store, seed, flaw: corruption.run(store, 0, seed, flaw, columns)


# For each missing safeguard, the check that must notice and what it must say.
_ON_EVERY_STORE: dict[str, tuple[Check, set[str]]] = {
    "deduplication": (_campaign(REPLIES_LOST, 2), {"counted twice"}),
    "syncing": (_sync, {"acknowledged before the sync", "seen before the sync"}),
}
# These safeguards lie above the store, so one kind of it is enough.
_ON_SQLITE: dict[str, tuple[Check, set[str]]] = {
    "completeness": (_campaign(CONNECTIONS_CUT, 1), {"rows lost"}),
    "freshness": (_campaign(CONNECTIONS_CUT, 3), {"stale read"}),
    "pinning": (_campaign(CONNECTIONS_CUT, 5), {"mixed revisions"}),
    "validation": (_malformed, {"bad status", "crash"}),
    "atomicity": (_malformed, {"changed without an acknowledgement"}),
    "checksums": (_damage("tags.revision", "receipts.sequence"), {"wrong answer"}),
    "manifest": (_damage("tags.name", "receipts.name"), {"wrong answer"}),
}
# These mostly wait for time limits, so they run alongside the others.
_SLOW: dict[str, dict[str, tuple[Check, set[str]]]] = {
    "sqlite": {"commit-check": (_frozen, {"outage not reported"})},
    "postgres": {
        "replication": (lambda _, __, flaw: promotion.after_a_restart(flaw), {"rows lost"}),
        "failover": (lambda _, seed, flaw: promotion.after_a_freeze(seed, flaw), {"stuck"}),
        "lock-timeout": (_frozen, {"another model held up"}),
    },
}


def run(store_kind: str, seed: int) -> Verdict:
    verdict = Verdict()

    def control(flaw: str, check: Check, expected: set[str]) -> None:
        for attempt in range(_ATTEMPTS):
            found = check(store_kind, seed + attempt, flaw).by_kind()
            if expected <= set(found):
                break
        else:
            missed = sorted(expected - set(found))
            verdict.violations.append(f"not noticed: {missed} without {flaw}; saw {list(found)}")
        for kind in expected & set(found):
            verdict.counts[f"without {flaw}: {kind}"] = len(found[kind])

    controls = _ON_EVERY_STORE | (_ON_SQLITE if store_kind == "sqlite" else {})
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(control, flaw, *rest) for flaw, rest in _SLOW[store_kind].items()]
        for flaw, rest in controls.items():
            control(flaw, *rest)
        for each in slow:
            each.result()
    return verdict
