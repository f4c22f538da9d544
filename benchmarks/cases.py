"""The two kinds of case: a comparison of contestants, and a check of figures against bounds."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks import oracle
from benchmarks.data import Dataset, Rows
from benchmarks.environments import PROJECT
from benchmarks.jobs.timing import Trial
from benchmarks.lab import Lab, settle
from benchmarks.results import Figure, Result, Role, Standing

_QUICK_ROUNDS = 2
_ROUNDS = 3
# Where a target is at stake there are more rounds. A peer that has had this long sits them out.
_TARGET_ROUNDS = 5
_PEER_SECONDS = 2.5


@dataclass(frozen=True)
class Entry:
    """One contestant in a comparison: a job, where it runs and what it is given."""

    name: str
    role: Role
    job: str
    options: Mapping[str, Any] = field(default_factory=dict)
    environment: str = PROJECT
    server: str | None = None  # whose address the job is given
    n_rows: int | None = None  # only the first rows, for a slow peer whose rate is constant
    target: float | None = None
    warm_up_rows: int | None = None  # fewer still, to spare a slow peer one whole round

    def run(self, lab: Lab, rows: Rows) -> Trial:
        """Run the job once, on an idle machine."""
        address = {"address": lab.service(self.server).address} if self.server else {}
        worker = lab.worker(self.environment)
        worker.hold(rows)
        settle()
        trial: Trial = worker.run(self.job, first=self.n_rows, **self.options, **address)
        return trial


@dataclass(frozen=True)
class Comparison:
    """Entries that do the same work on the same rows, in turns. Ours comes first."""

    name: str
    title: str
    dataset: Dataset
    exact: Callable[[Rows], oracle.Decomposition | Rows]
    entries: Sequence[Entry]
    rate_of: str | None = None
    tolerance: float = oracle.EXACT

    def run(self, lab: Lab) -> Result:
        """Time every entry, and check every answer."""
        entries = self.entries[:1] if lab.ours_only else self.entries
        rows = self.dataset.generate()
        exact = functools.cache(lambda n_rows: self.exact(rows[:n_rows]))
        seconds: list[list[float]] = [[] for _ in entries]
        errors: list[list[float]] = [[] for _ in entries]
        spent = [0.0 for _ in entries]
        for entry in entries:
            # Warms up imports, connections and thread pools.
            replace(entry, n_rows=entry.warm_up_rows or entry.n_rows).run(lab, rows)
        rounds = _TARGET_ROUNDS if any(entry.target for entry in self.entries) else _ROUNDS
        for turn in range(_QUICK_ROUNDS if lab.quick else rounds):
            # The order rotates, so that nobody always follows the same contestant.
            for position in range(len(entries)):
                index = (position + turn) % len(entries)
                entry = entries[index]
                if entry.role == "peer" and turn >= _ROUNDS and spent[index] > _PEER_SECONDS:
                    continue
                start = time.monotonic()
                trial = entry.run(lab, rows)
                spent[index] += time.monotonic() - start
                seconds[index].append(trial.seconds)
                if entry.role != "limit":
                    errors[index].append(oracle.error(trial.answer, exact(entry.n_rows)))
        standings = [
            Standing(entry.name, entry.role, times, max(found, default=None), entry.target)
            for entry, times, found in zip(entries, seconds, errors, strict=True)
        ]
        worst = max(errors[0])
        wrong = f"our answer is off by {worst:.1e}, and {self.tolerance:.0e} is allowed"
        failures = [wrong] if worst > self.tolerance else []
        return Result(self.name, self.title, self.rate_of, standings, failures=failures)


@dataclass(frozen=True)
class Check:
    """A measurement of ours alone. `measure` raises `JobError` if it gets a wrong answer."""

    name: str
    title: str
    measure: Callable[[Lab], list[Figure]]

    def run(self, lab: Lab) -> Result:
        """Take the figures."""
        settle()
        return Result(self.name, self.title, figures=self.measure(lab))


Case = Comparison | Check
