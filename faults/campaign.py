"""Faults, one after another, under a running workload, and then the verdict on its history."""

import itertools
import random
import time
from collections.abc import Collection, Iterator

from faults import checker
from faults.disk import small_disk
from faults.history import Verdict
from faults.rig import assemble
from faults.saboteur import Saboteur
from faults.workload import StuckError, Workload

_LONGEST_LULL_SECONDS = 0.2
_ATTEMPTS = 3


def run(
    store_kind: str, n_faults: int, seed: int, flaw: str | None, kinds: Collection[str] = ()
) -> Verdict:
    """`kinds` narrows the faults to those named."""
    verdict, rng = Verdict(), random.Random(seed)
    with (
        small_disk() as disk,
        assemble(store_kind, flaw, disk=disk) as rig,
        Workload([proxy.address for proxy in rig.proxies], seed) as workload,
    ):
        history = workload.history
        saboteur = Saboteur(rig, disk, history, random.Random(rng.random()))
        faults = saboteur.faults()
        try:
            for name in itertools.islice(_shuffled(kinds or faults, rng), n_faults):
                workload.await_progress()
                time.sleep(rng.uniform(0, _LONGEST_LULL_SECONDS))
                if any(rig.crashes()):
                    break
                if not any(faults[name]() for _ in range(_ATTEMPTS)):
                    raise StuckError(f"no caller or connection was hit by: {name}")
                verdict.counts[f"fault: {name}"] += 1
            else:
                workload.finish()
                verdict.violations += rig.crashes()
                # What is read last must come from the store, and not from a server's memory.
                saboteur.kill_all()
                workload.read_everything()
                verdict.violations += checker.violations(history)
        except StuckError as error:
            verdict.violations.append(f"stuck: {error}")
        verdict.violations += rig.crashes()
    verdict.counts.update(f"error seen by callers: {reason}" for reason in history.errors)
    verdict.counts["writes acknowledged"] = len(history.writes)
    verdict.counts["rows acknowledged"] = sum(len(write.rows) for write in history.writes)
    verdict.counts["reads checked"] = len(history.reads)
    return verdict


def _shuffled(kinds: Collection[str], rng: random.Random) -> Iterator[str]:
    """Every kind once before any kind again, so that a short campaign has them all."""
    while True:
        yield from rng.sample(list(kinds), len(kinds))
