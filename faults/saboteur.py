"""The faults of a campaign. Each does its damage, repairs it, and says whether it struck."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from faults.disk import full
from faults.history import History
from faults.rig import Postgres, Rig
from tests.support.postgres import FAST, IMMEDIATE
from tests.support.proxy import Proxy
from tests.support.servers import Server

Fault = Callable[[], bool]
REPLIES_LOST, CONNECTIONS_CUT = "replies lost", "client connections cut"
_STRIKE_SECONDS = 10
_LONGEST_FULL_SECONDS = 0.4


@dataclass(frozen=True)
class Saboteur:
    rig: Rig
    disk: Path
    history: History
    rng: random.Random

    def faults(self) -> dict[str, Fault]:
        faults: dict[str, Fault] = {
            "one server killed": self._kill_one,
            "all servers killed": self.kill_all,
            CONNECTIONS_CUT: partial(_cut, *self.rig.proxies),
            REPLIES_LOST: self._lose_replies,
            "disk full": partial(self._fill_disk, self._wait),
            "all servers killed and started on a full disk": self._restart_on_full_disk,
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
        self._on_all(Server.kill)
        self._on_all(Server.start)
        return True

    def _on_all(self, action: Callable[[Server], None]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, self.rig.servers))

    def _kill_one(self) -> bool:
        self.rng.choice(self.rig.servers).restart()
        return True

    def _lose_replies(self) -> bool:
        # Several, so that some are sure to be acknowledgements.
        return all(_lose_reply(*self.rig.proxies) for _ in range(10))

    def _restart_on_full_disk(self) -> bool:
        """A server may decline to start until there is room."""
        declined = []

        def try_start(server: Server) -> None:
            try:
                server.start()
            except AssertionError:
                declined.append(server)

        def restart() -> None:
            self._on_all(Server.kill)
            self._on_all(try_start)

        struck = self._fill_disk(restart)
        for server in declined:
            server.restart()
        return struck

    def _wait(self) -> None:
        time.sleep(self.rng.uniform(0, _LONGEST_FULL_SECONDS))

    def _fill_disk(self, meanwhile: Callable[[], None]) -> bool:
        """Until a caller has been turned away: a store may have room left inside its files."""
        errors, before = self.history.errors, len(self.history.errors)
        with full(self.disk):
            struck = happens(lambda: bool({"STORE_FULL", "STORE_UNAVAILABLE"} & {*errors[before:]}))
            meanwhile()
        # PostgreSQL gives up if its log cannot be written, and waits for an operator.
        if (postgres := self.rig.postgres) and not postgres.cluster.answers():
            postgres.cluster.restart(IMMEDIATE)
        return struck


def _cut(*proxies: Proxy) -> bool:
    return sum(proxy.cut_all() for proxy in proxies) > 0


def _lose_reply(*proxies: Proxy) -> bool:
    before = sum(proxy.cuts for proxy in proxies)
    for proxy in proxies:
        proxy.lose_reply()
    return happens(lambda: sum(proxy.cuts for proxy in proxies) > before)


def _restart(postgres: Postgres, how: int) -> bool:
    postgres.cluster.restart(how)
    return True


def happens(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _STRIKE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
