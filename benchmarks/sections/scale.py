"""Whether costs stay flat as the rows, the models and the load grow."""

import contextlib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import oracle
from benchmarks.cases import Check
from benchmarks.data import Dataset, Rows
from benchmarks.environments import PROJECT
from benchmarks.lab import Lab, settle
from benchmarks.results import Figure
from benchmarks.sections.work import Fit, Ingest
from benchmarks.services import STREAMPCA, serve
from benchmarks.workers import JobError, Worker

_K = 4
_SMALL_MODEL = Dataset(100, 16)
_MEGABYTE = 1e6
# What still counts as "flat" or "the same". Growth in step with the rows would give 3.
_SAME = 1.25


def _require_exact(answer: Any, exact: oracle.Decomposition | Rows) -> None:
    if (error := oracle.error(answer, exact)) > oracle.EXACT:
        raise JobError(f"our answer is off by {error:.1e}")


def _long_stream(lab: Lab) -> list[Figure]:
    rows = Dataset(100_000, 32).generate()
    passes = 400 if lab.quick else 1_000
    # New processes, whose memory owes nothing to earlier cases.
    with (
        serve(STREAMPCA, lab.directory / "long-stream") as server,
        contextlib.closing(Worker(PROJECT)) as worker,
    ):
        worker.hold(rows)
        trial = worker.run(
            "scale.long_stream",
            address=server.address,
            k=_K,
            batch=1_000,
            passes=passes,
            server_pid=server.pid,
            store=server.directory,
        )
    model, sizes = trial.answer
    # Repeating the rows multiplies their scatter, and changes nothing else.
    one, total = oracle.decompose(rows, _K), passes * len(rows)
    variances = one.variances * passes * (len(rows) - 1) / (total - 1)
    _require_exact(model, replace(one, n_samples=total, variances=variances))
    figures = [
        Figure("rows sent", total / 1e6, "million"),
        Figure("time", trial.seconds * total, "s"),
    ]
    parts = ("client memory", 300), ("server memory", 300), ("store", None)
    for (name, bound), series in zip(parts, sizes.T, strict=True):
        # Medians, since the store's write-ahead log fills and empties as it goes.
        early, late = map(np.median, np.array_split(series, 2))
        figures += [
            Figure(f"{name}, peak", series.max() / _MEGABYTE, "MB", bound),
            Figure(f"{name}, second half over first", late / early, "×", _SAME),
        ]
    return figures


def _many_models(lab: Lab) -> list[Figure]:
    rows, worker = _SMALL_MODEL.generate(), lab.worker(PROJECT)
    worker.hold(rows)
    many = 1_000 if lab.quick else 10_000
    figures = []
    with contextlib.ExitStack() as stack:
        servers = {
            count: stack.enter_context(serve(STREAMPCA, lab.directory / f"{count}-models"))
            for count in (10, many)
        }
        for count, server in servers.items():
            worker.run("scale.populate", address=server.address, k=_K, n_models=count)
        for method in ("transform", "partial_fit"):
            times: dict[int, list[float]] = {count: [] for count in servers}
            for seed in range(7):
                for count, server in servers.items():
                    settle()
                    options = {"method": method, "n_models": count, "seed": seed}
                    trial = worker.run("scale.call_any", address=server.address, **options)
                    times[count].append(trial.seconds)
            few, crowd = map(statistics.median, times.values())
            figures += [
                Figure(f"{method}, one of 10 models", few * 1e3, "ms"),
                Figure(f"{method}, one of {many:,} over one of 10", crowd / few, "×", _SAME),
            ]
    start = time.perf_counter()
    with serve(STREAMPCA, servers[many].directory) as server:
        n_samples = worker.run("scale.first_call", address=server.address)
        seconds = time.perf_counter() - start
    if n_samples < len(rows):
        raise JobError(f"a model of {len(rows)} rows or more has {n_samples} after a restart")
    return [*figures, Figure(f"start with {many:,} models, to the first reply", seconds, "s", 2)]


def _busy_server(lab: Lab) -> list[Figure]:
    seconds = 2 if lab.quick else 5
    figures = []
    fitter = lab.worker(PROJECT)
    fitter.hold(Dataset(5_000, 2_000).generate())
    with (
        serve(STREAMPCA, lab.directory / "busy") as server,
        contextlib.closing(Worker(PROJECT)) as caller,
        ThreadPoolExecutor(1) as pool,
    ):
        caller.hold(_SMALL_MODEL.generate())
        caller.run("scale.populate", address=server.address, k=_K, n_models=1)
        for label, k in (("k = 32", 32), ("all components", None)):
            settle()
            shared: dict[str, Any] = {"address": server.address, "seconds": seconds}
            fitting = pool.submit(fitter.run, "scale.keep_fitting", k=k, **shared)
            latencies = caller.run("scale.paced_transforms", interval=0.005, **shared)
            median, tail = np.percentile(latencies, [50, 99]) * 1e3
            figures += [
                Figure(f"{label}: the other caller's Fit", np.median(fitting.result()), "s"),
                Figure(f"{label}: Transform, median", median, "ms"),
                Figure(f"{label}: Transform, 99th percentile", tail, "ms", 20),
            ]
    return figures


def _linear_time(lab: Lab) -> list[Figure]:
    # Even the smaller size is too large for the processor's cache, which would favour it.
    dataset = Dataset(4_000_000, 32)
    rows, tenth = dataset.generate(), dataset.n_rows // 10
    exact = {size: oracle.decompose(rows[:size], _K) for size in (tenth, len(rows))}
    figures = []
    for name, entry, per_row in (
        ("Fit", Fit(dataset, _K).ours(), False),
        ("stream", Ingest(dataset, _K, batch=1_000).ours(), True),
    ):
        entry.run(lab, rows)
        times: dict[int, list[float]] = {size: [] for size in exact}
        for _ in range(3 if lab.quick else 7):
            for size in exact:
                trial = replace(entry, n_rows=size).run(lab, rows)
                _require_exact(trial.answer, exact[size])
                times[size].append(trial.seconds * (size if per_row else 1))
        small, large = map(statistics.median, times.values())
        figures += [
            Figure(f"{name}, {tenth:,} × 32", small * 1e3, "ms"),
            Figure(f"{name}, ten times the rows", large / small, "×", 11),
        ]
    return figures


CASES: list[Check] = [
    Check("scale/long-stream", "One very long stream of 32 columns", _long_stream),
    Check("scale/many-models", "Very many small models", _many_models),
    Check("scale/busy-server", "One-row Transform during a Fit of 5,000 × 2,000", _busy_server),
    Check("scale/linear-time", "Ten times the rows", _linear_time),
]
