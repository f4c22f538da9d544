"""Monitoring 52 sensors: Score beside Transform, and score-then-learn beside IncrementalPCA."""

import math
import statistics

import numpy as np

from benchmarks import oracle
from benchmarks.cases import Case, Check, Comparison, Entry
from benchmarks.data import Dataset, Rows
from benchmarks.lab import Lab
from benchmarks.results import Figure
from benchmarks.services import STREAMPCA

_WIDTH, _COMPONENTS = 52, 11
_SCORED = Dataset(10_000, _WIDTH)
_LEARNED = Dataset(60_000, _WIDTH)
_LOOP = {"k": _COMPONENTS, "batch": 100, "fitted": 10_000}
_HALF_LIFE = 10_000


def _score(batch: int, k: int) -> Comparison:
    def t2(rows: Rows) -> Rows:
        model = oracle.decompose(rows, k)
        return np.square(model.transform(rows[:batch])) @ (1 / model.variances)

    options = {"k": k, "batch": batch}
    entries = [
        Entry("streampca Score", "ours", "sensors.score", options, server=STREAMPCA),
        # Within twice the time is at least half as fast.
        Entry("its Transform", "peer", "sensors.transform", options, server=STREAMPCA, target=0.5),
    ]
    title = f"Score {batch:,} × {_WIDTH}, k = {k}"
    return Comparison(f"sensors/score-{batch}-k{k}", title, _SCORED, t2, entries)


def _loop(method: str, half_life: float) -> Entry:
    forgetting = f", half-life {half_life:,}" if half_life < math.inf else ""
    options = _LOOP | {"half_life": half_life, "follow": method == "follow"}
    name = f"monitor.{method}{forgetting}"
    return Entry(name, "ours", "sensors.monitor", options, server=STREAMPCA)


_LOOPS = {
    "lockstep": _loop("score", math.inf),
    "lockstep-forgetting": _loop("score", _HALF_LIFE),
    "follow": _loop("follow", math.inf),
    "follow-forgetting": _loop("follow", _HALF_LIFE),
}


def _learn(name: str, ours: Entry) -> Comparison:
    peers = [
        Entry(title, "peer", "sensors_peer.monitor", _LOOP | tuning, "sklearn", target=target)
        for title, tuning, target in (
            ("IncrementalPCA, unchecked", {"tuned": True}, 5),
            ("IncrementalPCA, default", {"tuned": False}, None),
        )
    ]
    return Comparison(
        f"sensors/learn-{name}",
        f"Score, then learn, batches of 100 × {_WIDTH}: {ours.name}",
        _LEARNED,
        lambda _: np.ones(_COMPONENTS),
        [ours, *peers],
        rate_of="rows",
    )


def _rates(lab: Lab) -> list[Figure]:
    rows, rounds = _LEARNED.generate(), range(3 if lab.quick else 5)
    medians = {
        entry.name: statistics.median(entry.run(lab, rows).seconds for _ in rounds)
        for entry in _LOOPS.values()
    }
    return [Figure(name, 100_000 * seconds, "s", at_most=1) for name, seconds in medians.items()]


CASES: list[Case] = [
    *(_score(batch, k) for batch in (100, 10_000) for k in (_COMPONENTS, _WIDTH)),
    *(_learn(name, entry) for name, entry in _LOOPS.items()),
    Check("sensors/rate", "Score, then learn: the time for each 100,000 rows", _rates),
]
