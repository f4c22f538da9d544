"""The same work on SQLite, and on PostgreSQL through one replica and through two.

Writers, servers and the database share this machine's cores, so a second replica adds none.
"""

import contextlib
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import oracle
from benchmarks.cases import Case, Check
from benchmarks.data import Dataset, Rows
from benchmarks.environments import PROJECT
from benchmarks.lab import Lab, settle
from benchmarks.results import Figure
from benchmarks.workers import JobError, Worker
from tests.support import postgres
from tests.support.servers import Server

_WIDTH, _K, _WRITERS = 32, 4, 4
# Both stores go here. The user `postgres` can enter it, and unlike /tmp it is never in memory.
_DISK = Path("/var/tmp")


@contextlib.contextmanager
def _deployments() -> Iterator[dict[str, str]]:
    """Yield what a client takes as the address of each."""
    with tempfile.TemporaryDirectory(dir=_DISK) as scratch, postgres.Cluster(_DISK) as cluster:
        url = cluster.new_database()
        with (
            Server(Path(scratch, "alone")) as alone,
            Server(Path(scratch, "first"), store=url) as first,
            Server(Path(scratch, "second"), store=url) as second,
        ):
            yield {
                "SQLite": alone.address,
                "PostgreSQL, one replica": first.address,
                "PostgreSQL, two replicas": f"{first.address},{second.address}",
            }


def _slowest(workers: list[Worker], job: str, exact: Any, **options: Any) -> float:
    """Run the job on all the workers at once, each with a model of its own."""
    settle()
    with ThreadPoolExecutor(len(workers)) as pool:
        trials = list(pool.map(lambda worker: worker.run(job, k=_K, **options), workers))
    if (error := max(oracle.error(trial.answer, exact) for trial in trials)) > oracle.EXACT:
        raise JobError(f"our answer is off by {error:.1e}")
    return float(max(trial.seconds for trial in trials))


def _medians(
    lab: Lab, rows: Rows, n_workers: int, job: str, exact: Any, **options: Any
) -> dict[str, float]:
    """The seconds for one unit of work on each deployment, which take turns after a warm-up."""
    with contextlib.ExitStack() as stack:
        addresses = stack.enter_context(_deployments())
        workers = [
            stack.enter_context(contextlib.closing(Worker(PROJECT))) for _ in range(n_workers)
        ]
        for worker in workers:
            worker.hold(rows)
        _, *rounds = [
            [_slowest(workers, job, exact, address=at, **options) for at in addresses.values()]
            for _ in range(3 if lab.quick else 6)
        ]
    return dict(zip(addresses, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def _ingest(lab: Lab, *, job: str, n_rows: int, batch: int) -> list[Figure]:
    rows = Dataset(n_rows, _WIDTH).generate()
    found = _medians(lab, rows, _WRITERS, job, oracle.decompose(rows, _K), batch=batch)
    return [Figure(name, _WRITERS / seconds, "rows/s") for name, seconds in found.items()]


def _write(lab: Lab) -> list[Figure]:
    rows = Dataset(200, _WIDTH).generate()
    found = _medians(lab, rows, 1, "sdk.partial_fit", oracle.decompose(rows, _K), batch=1)
    return [Figure(name, seconds * 1e3, "ms") for name, seconds in found.items()]


def _transform(lab: Lab) -> list[Figure]:
    rows = Dataset(1_000, _WIDTH).generate()
    exact = oracle.decompose(rows, _K).transform(rows[:1])
    found = _medians(lab, rows, 1, "sdk.call", exact, batch=1, method="transform")
    return [Figure(name, seconds * 1e3, "ms") for name, seconds in found.items()]


def _case(name: str, title: str, measure: Callable[[Lab], list[Figure]]) -> Check:
    if postgres.programs() is None:
        title, measure = f"Skipped, as PostgreSQL is not installed: {title}", lambda _: []
    return Check(f"replicas/{name}", title, measure)


CASES: list[Case] = [
    *(
        _case(
            f"{method}-{batch}".replace("_", "-"),
            f"{_WRITERS} writers, {method} of {batch:,} × {_WIDTH}",
            partial(_ingest, job=f"sdk.{method}", n_rows=n_rows, batch=batch),
        )
        for method, batch, n_rows in [
            ("stream", 100, 400_000),
            ("partial_fit", 1_000, 60_000),
            ("partial_fit", 1, 150),
        ]
    ),
    _case("write", f"One writer, partial_fit of 1 × {_WIDTH}", _write),
    _case("transform", f"One caller, Transform of 1 × {_WIDTH}", _transform),
]
