"""Faults, one after another, under a running workload. Each counts only if it really struck."""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from faults import checker
from faults.history import History, Verdict
from faults.rig import Postgres, Rig, assemble
from faults.workload import StuckError, Workload
from tests.support.postgres import FAST, IMMEDIATE
from tests.support.proxy import Proxy
from tests.support.servers import Server

# Does the damage and repairs it. True if it struck.
Fault = Callable[[], bool]
_STRIKE_SECONDS = 8
_LONGEST_LULL_SECONDS = 0.2


def run(store_kind: str, n_faults: int, seed: int, flaw: str | None = None) -> Verdict:
    verdict, rng = Verdict(), random.Random(seed)
    with (
        assemble(store_kind, flaw) as rig,
        Workload([proxy.address for proxy in rig.proxies], seed) as workload,
    ):
        history = workload.history
        saboteur = _Saboteur(rig, history, rng)
        try:
            for name, fault in _shuffled(saboteur.faults(), rng):
                workload.await_progress()
                if verdict.counts.total() == n_faults:
                    break
                time.sleep(rng.uniform(0, _LONGEST_LULL_SECONDS))
                verdict.violations += rig.crashes()
                verdict.counts[f"fault: {name}"] += fault()
            workload.finish()
            # What is read last must come from the store, and not from a server's memory.
            saboteur.kill_all()
            workload.read_everything()
        except StuckError as error:
            verdict.violations.append(f"stuck: {error}")
        else:
            verdict.violations += checker.violations(history)
        verdict.violations += rig.crashes()
    verdict.counts.update(f"error seen by callers: {reason}" for reason in history.errors)
    verdict.counts["writes acknowledged"] = len(history.writes)
    verdict.counts["rows acknowledged"] = sum(len(write.rows) for write in history.writes)
    verdict.counts["reads checked"] = len(history.reads)
    return verdict


def _shuffled(faults: dict[str, Fault], rng: random.Random) -> Iterator[tuple[str, Fault]]:
    """Every kind once before any kind again, so that a short campaign has them all."""
    while True:
        yield from rng.sample(list(faults.items()), len(faults))


@dataclass(frozen=True)
class _Saboteur:
    rig: Rig
    history: History
    rng: random.Random

    def faults(self) -> dict[str, Fault]:
        disk = "disk full" if self.rig.disk.is_mounted else "file size limited"
        faults: dict[str, Fault] = {
            "one server killed": self._kill_one,
            "all servers killed": self.kill_all,
            "client connections cut": partial(_cut, *self.rig.proxies),
            "replies lost": self._lose_replies,
            disk: self._fill_disk,
        }
        if postgres := self.rig.postgres:
            faults |= {
                "database connections cut": partial(_cut, postgres.proxy),
                "commit confirmation lost": partial(_lose_reply, postgres.proxy),
                "database restarted, fast": partial(_restart, postgres, FAST),
                "database restarted, immediate": partial(_restart, postgres, IMMEDIATE),
            }
        return faults

    def kill_all(self) -> bool:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.restart, self.rig.servers))
        return True

    def _kill_one(self) -> bool:
        self.rng.choice(self.rig.servers).restart()
        return True

    def _lose_replies(self) -> bool:
        # Several, so that some are sure to be acknowledgements.
        return any([_lose_reply(*self.rig.proxies) for _ in range(10)])

    def _fill_disk(self) -> bool:
        """Until a caller has been turned away: a store may have room left inside its files."""
        errors, before = self.history.errors, len(self.history.errors)
        with self.rig.disk.full(self.rig.store_writers()):
            struck = _happens(
                lambda: bool({"STORE_FULL", "STORE_UNAVAILABLE"} & {*errors[before:]})
            )
            time.sleep(self.rng.uniform(0, 2 * _LONGEST_LULL_SECONDS))
        # PostgreSQL gives up if its log cannot be written, and waits for an operator.
        if (postgres := self.rig.postgres) and not postgres.cluster.answers():
            postgres.cluster.restart(IMMEDIATE)
        return struck


def _cut(*proxies: Proxy) -> bool:
    return any([proxy.cut_all() for proxy in proxies])


def _lose_reply(*proxies: Proxy) -> bool:
    before = sum(proxy.cuts for proxy in proxies)
    for proxy in proxies:
        proxy.lose_reply()
    return _happens(lambda: sum(proxy.cuts for proxy in proxies) > before)


def _restart(postgres: Postgres, how: int) -> bool:
    postgres.cluster.restart(how)
    return True


def _happens(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _STRIKE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
