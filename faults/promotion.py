"""PostgreSQL's synchronous standby is promoted. Writes must go on, and none may be lost."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

import streampca
from faults import checker
from faults.history import Verdict
from faults.rig import assemble
from faults.saboteur import happens
from faults.workload import StuckError, Workload
from tests.support.postgres import IMMEDIATE

_PATIENCE_SECONDS = 20
# Long enough for several of the SDK's retries.
_RETRY_SECONDS = 3
_ROWS = np.random.default_rng(0).normal(size=(10, 3))


def run(seed: int, flaw: str | None) -> Verdict:
    # Both spend their time waiting.
    with ThreadPoolExecutor() as pool:
        retried = pool.submit(after_a_restart, flaw)
        one, other = after_a_freeze(seed, flaw), retried.result()
    return Verdict(one.counts + other.counts, one.violations + other.violations)


def after_a_restart(flaw: str | None) -> Verdict:
    """A write waits for a standby that is away, and a restart of the primary makes it visible."""
    verdict = Verdict()
    with (
        ThreadPoolExecutor() as pool,
        assemble("postgres", flaw, n_servers=1, has_standby=True) as rig,
        streampca.Client(rig.servers[0].address, retry_for=60, timeout=60) as pca,
    ):
        assert rig.postgres
        primary, standby = rig.postgres.cluster, rig.postgres.standby
        assert standby
        pca.partial_fit("model", _ROWS)
        standby.stop(IMMEDIATE)
        write = pool.submit(pca.partial_fit, "model", _ROWS)
        if not happens(lambda: bool(primary.waiting_for_standby())):
            verdict.violations.append("acknowledged too soon: no commit waited for the standby")
        primary.restart(IMMEDIATE)
        wait([write], _RETRY_SECONDS)
        primary.stop(IMMEDIATE)
        standby.start()
        standby.promote()
        verdict.counts["promotions after a restart"] += 1
        try:
            told, kept = write.result().n_samples, pca.get_model_info("model").n_samples
            if not told == kept == 2 * len(_ROWS):
                kind = "rows lost" if kept < told else "counted twice"
                verdict.violations.append(f"{kind}: {told} were acknowledged, and {kept} kept")
        except streampca.Error as error:
            verdict.violations.append(f"stuck: {error}")
        verdict.violations += rig.crashes()
    return verdict


def after_a_freeze(seed: int, flaw: str | None) -> Verdict:
    """The primary freezes under load. It thaws after the promotion, and still takes connections."""
    verdict = Verdict()
    with (
        assemble("postgres", flaw, n_servers=1, has_standby=True) as rig,
        Workload([rig.servers[0].address], seed, _PATIENCE_SECONDS) as workload,
    ):
        assert rig.postgres
        primary, standby = rig.postgres.cluster, rig.postgres.standby
        assert standby
        try:
            workload.await_progress()
            with primary.frozen():
                standby.promote()
                verdict.counts["promotions after a freeze"] += 1
                # The first calls to end may have been answered before the freeze.
                workload.await_progress()
                workload.await_progress()
            workload.await_progress()
            workload.finish()
            verdict.violations += rig.crashes()
            # A new server has no cache, and tries the old primary first.
            rig.servers[0].restart()
            workload.read_everything()
            verdict.violations += checker.violations(workload.history)
        except StuckError as error:
            verdict.violations.append(f"stuck: {error}")
        verdict.violations += rig.crashes()
    verdict.counts["writes acknowledged"] = len(workload.history.writes)
    verdict.counts["reads checked"] = len(workload.history.reads)
    return verdict
