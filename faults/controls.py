"""Each check, run briefly on servers that lack a safeguard. It passes only if the check fails."""

from collections.abc import Callable

from faults import campaign, corruption, malformed, syncing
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


def run(store_kind: str, seed: int) -> Verdict:
    verdict = Verdict()
    controls = _ON_EVERY_STORE | (_ON_SQLITE if store_kind == "sqlite" else {})
    for flaw, (check, expected) in controls.items():
        for attempt in range(_ATTEMPTS):
            found = check(store_kind, seed + attempt, flaw).by_kind()
            if expected <= set(found):
                break
        else:
            missed = sorted(expected - set(found))
            verdict.violations.append(f"not noticed: {missed} without {flaw}; saw {list(found)}")
        for kind in expected & set(found):
            verdict.counts[f"without {flaw}: {kind}"] = len(found[kind])
    return verdict
