"""The command line beside a script, as whole processes. Ours starts a server each time."""

import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks import oracle
from benchmarks.cases import Case, Check
from benchmarks.data import Dataset, Rows
from benchmarks.environments import PACKAGE, interpreter
from benchmarks.jobs.cli import Command, peak_memory, timed
from benchmarks.lab import Lab, settle
from benchmarks.results import Figure, Result, Standing
from benchmarks.workers import JobError

_OURS = Path(sys.executable).with_name("streampca")
_K, _DECIMALS, _MEGABYTE = 4, 6, 1e6
_BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class _File:
    """One block of rows, written so many times over."""

    n_columns: int
    passes: int
    suffix: str

    def block(self) -> Rows:
        return Dataset(_BLOCK_ROWS, self.n_columns).generate().round(_DECIMALS)

    def write(self, lab: Lab) -> Path:
        import polars as pl

        frame = pl.from_numpy(self.block(), [f"sensor{i}" for i in range(self.n_columns)])
        whole, path = pl.concat([frame.lazy()] * self.passes), lab.directory / f"rows{self.suffix}"
        if self.suffix == ".csv":
            whole.sink_csv(path, float_precision=_DECIMALS, sync_on_close="all")
        else:
            whole.sink_parquet(path, sync_on_close="all")
        return path

    def exact(self) -> oracle.Decomposition:
        # Repeating the rows multiplies their scatter, and changes nothing else.
        one, total = oracle.decompose(self.block(), _K), self.passes * _BLOCK_ROWS
        variances = one.variances * self.passes * (_BLOCK_ROWS - 1) / (total - 1)
        return replace(one, n_samples=total, variances=variances)


@dataclass(frozen=True)
class _Contest:
    """Our command, the script's, and the error of whichever has just run, given what it printed."""

    commands: tuple[Command, Command]
    error: Callable[[bytes], float]


def _script(*arguments: str | Path) -> Command:
    return [interpreter("sklearn"), "-P", PACKAGE / "jobs/cli_peer.py", *arguments]


def _fit_command(path: Path) -> Command:
    return [_OURS, "fit", path, "--id=rows", f"-k{_K}", "--replace", "--json"]


def _model_error(printed: bytes, exact: oracle.Decomposition) -> float:
    fields = json.loads(printed)
    arrays = (np.array(fields[name]) for name in ("mean", "explained_variance", "components"))
    return oracle.error(oracle.Decomposition(fields["n_samples"], *arrays), exact)


def _fit(file: _File, path: Path) -> _Contest:
    script, exact = _script("fit", path, str(_K), path.with_suffix(".pickle")), file.exact()
    return _Contest((_fit_command(path), script), lambda printed: _model_error(printed, exact))


def _transform(file: _File, path: Path) -> _Contest:
    import polars as pl

    for command in _fit(file, path).commands:
        timed(command, path.parent)
    output = path.with_name("scores.csv")
    exact = np.tile(file.exact().transform(file.block()), (file.passes, 1))

    def error(_printed: bytes) -> float:
        scores = pl.read_csv(output, columns=range(_K)).to_numpy()
        output.unlink()
        return oracle.error(scores, exact)

    script = _script("transform", path, path.with_suffix(".pickle"), output)
    return _Contest(([_OURS, "transform", "rows", path, "-o", output], script), error)


@dataclass(frozen=True)
class _Race:
    """A comparison whose contestants are processes, so that the rows are a file and not held."""

    name: str
    title: str
    file: _File
    prepare: Callable[[_File, Path], _Contest]
    peer: str
    target: float | None = None

    def run(self, lab: Lab) -> Result:
        path = self.file.write(lab)
        contest = self.prepare(self.file, path)
        sides = [Standing("streampca", "ours", [], 0.0, None)]
        sides += [] if lab.ours_only else [Standing(self.peer, "peer", [], 0.0, self.target)]
        for command in contest.commands[: len(sides)]:
            timed(command, lab.directory)
        for turn in range(2 if lab.quick else 5):
            for index in sorted(range(len(sides)), reverse=bool(turn % 2)):
                settle()
                trial, side = timed(contest.commands[index], lab.directory), sides[index]
                error = max(side.error or 0, contest.error(trial.answer))
                sides[index] = replace(side, seconds=[*side.seconds, trial.seconds], error=error)
        path.unlink()
        worst = sides[0].error or 0
        failures = [f"our answer is off by {worst:.1e}"] if worst > oracle.EXACT else []
        return Result(self.name, self.title, None, sides, failures=failures)

    def memory(self, lab: Lab) -> list[Figure]:
        path = self.file.write(lab)
        size, contest = path.stat().st_size, self.prepare(self.file, path)
        peak = peak_memory(contest.commands[0], lab.directory)
        path.unlink()
        return [
            Figure("size of the file", size / _MEGABYTE, "MB"),
            Figure("command and server together, peak", peak / _MEGABYTE, "MB", at_most=500),
        ]


def _start_up(lab: Lab) -> list[Figure]:
    from sklearn.datasets import load_iris

    rows, path = load_iris().data, lab.directory / "iris.csv"
    np.savetxt(path, rows, "%.1f", ",")
    printed = timed(_fit_command(path), lab.directory).answer
    if _model_error(printed, oracle.decompose(rows, _K)) > oracle.EXACT:
        raise JobError("the model of iris is wrong")

    def median(command: Command) -> float:
        timed(command, lab.directory)
        rounds = range(3 if lab.quick else 7)
        return statistics.median(timed(command, lab.directory).seconds for _ in rounds)

    return [
        Figure("streampca --help", median([_OURS, "--help"]), "s", at_most=0.3),
        Figure("streampca fit iris.csv", median(_fit_command(path)), "s", at_most=2),
    ]


_PANDAS, _POLARS = "pandas and scikit-learn", "Polars and scikit-learn"
_RACES = [
    _Race("cli/fit-csv", "Fit a CSV, 3,200,000 × 32", _File(32, 32, ".csv"), _fit, _PANDAS, 2),
    _Race(
        "cli/fit-parquet", "Fit Parquet, 1,500,000 × 50", _File(50, 15, ".parquet"), _fit, _POLARS
    ),
    _Race(
        "cli/transform",
        "Transform a CSV, 1,500,000 × 20",
        _File(20, 15, ".csv"),
        _transform,
        _PANDAS,
    ),
]
CASES: list[Case | _Race] = [
    Check("cli/start", "The command line from start to exit, its server included", _start_up),
    *_RACES,
    *(Check(f"{race.name}-memory", f"{race.title}: memory", race.memory) for race in _RACES),
]
