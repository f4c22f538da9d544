"""What one model and one row cost the server in memory, disk and processor time."""

import itertools
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

import streampca
from benchmarks.cases import Check
from benchmarks.data import Dataset, Rows, batches
from benchmarks.lab import Lab, settle
from benchmarks.results import Figure
from benchmarks.services import STREAMPCA, serve
from benchmarks.workers import JobError

_K, _BATCH = 4, 100
# Enough for a full set of witnesses, after which a model's state grows no further.
_FIRST_ROWS = 5_000
_KILOBYTE = 1e3


def _memory(lab: Lab, rows: Rows) -> list[Figure]:
    """Each step is taken on a server just started, whose cache is empty."""
    store, ids = lab.directory / f"memory-{rows.shape[1]}", range(40 if lab.quick else 200)
    with serve(STREAMPCA, store) as server, streampca.Client(server.address) as pca:
        idle = psutil.Process(server.pid).memory_info().rss
        for name in ("warm-up", *map(str, ids)):
            pca.fit(name, rows[:_FIRST_ROWS], n_components=_K)
    figures = [Figure("memory, idle server", idle / 1e6, "MB")]
    for method in ("transform", "score"):
        with serve(STREAMPCA, store) as server, streampca.Client(server.address) as pca:
            call, process = getattr(pca, method), psutil.Process(server.pid)
            call("warm-up", rows[:1])
            before = process.memory_info().rss
            for name in map(str, ids):
                call(name, rows[:1])
            growth = (process.memory_info().rss - before) / len(ids)
        figures.append(Figure(f"memory, a model cached for {method}", growth / _KILOBYTE, "kB"))
    return figures


def _disk(lab: Lab, rows: Rows) -> list[Figure]:
    """SQLite's file keeps the size that it has once needed, so this is the peak."""

    def growth(name: str, count: int, work: Callable[[streampca.Client, str], None]) -> float:
        store = lab.directory / f"{name}-{rows.shape[1]}"
        with serve(STREAMPCA, store) as server, streampca.Client(server.address) as pca:
            for index in range(count):
                work(pca, str(index))
        return _size_of(store) / count

    def fit(pca: streampca.Client, name: str) -> None:
        pca.fit(name, rows[:_FIRST_ROWS], n_components=_K)

    def feed(pca: streampca.Client, name: str) -> None:
        for batch in batches(rows, _BATCH):
            done = pca.partial_fit(name, batch, n_components=_K)
        if done.n_samples != len(rows):
            raise JobError(f"a model has {done.n_samples} rows in place of {len(rows)}")

    def read(pca: streampca.Client, _: str) -> None:
        pca.partial_fit("read", rows[:_K], n_components=_K)
        pca.get_model("read")

    # One model alone, as the room that one's log gives up would be taken by the next one's.
    return [
        Figure("disk, a fitted model", growth("fitted", 40, fit) / _KILOBYTE, "kB"),
        Figure("disk, a model that is fed, at its peak", growth("fed", 1, feed) / _KILOBYTE, "kB"),
        Figure("disk, a small write and a read of it", growth("read", 400, read) / _KILOBYTE, "kB"),
    ]


def _size_of(store: Path) -> int:
    return sum(file.stat().st_size for file in store.iterdir())


def _processor(lab: Lab, rows: Rows) -> list[Figure]:
    with (
        serve(STREAMPCA, lab.directory / f"processor-{rows.shape[1]}") as server,
        streampca.Client(server.address) as pca,
    ):
        process = psutil.Process(server.pid)

        def cost(label: str, work: Callable[[Rows], object], size: int) -> Figure:
            parts, count = itertools.cycle(batches(rows, size)), 0
            work(next(parts))
            settle()
            before, end = (
                sum(process.cpu_times()[:2]),
                time.monotonic() + (0.4 if lab.quick else 1.5),
            )
            while time.monotonic() < end:
                work(next(parts))
                count += 1
            settle()
            return Figure(
                f"CPU, {label}", 1e3 * (sum(process.cpu_times()[:2]) - before) / count, "ms"
            )

        def refresh(batch: Rows) -> None:
            pca.partial_fit("m", batch)
            pca.score("m", batch)

        pca.fit("m", rows, n_components=_K)
        with pca.monitor("m", learn=True) as monitor:
            calls = {
                "partial_fit": partial(pca.partial_fit, "m"),
                "score": partial(pca.score, "m"),
                "score and learn": monitor.score,
            }
            figures = [
                cost(f"{name}, a batch of {size}", call, size)
                for name, call in calls.items()
                for size in (1, _BATCH)
            ]
        return [*figures, cost("a write and a score with new limits", refresh, 1)]


def _check(measure: Callable[[Lab, Rows], list[Figure]], what: str, width: int) -> Check:
    return Check(
        f"sizing/{what}-{width}",
        f"Sizing: {what}, for models of {width} columns",
        lambda lab: measure(lab, Dataset(200_000, width).generate()),
    )


CASES: list[Check] = [
    _check(measure, what, width)
    for what, measure in (("memory", _memory), ("disk", _disk), ("processor", _processor))
    for width in (10, 100)
]
