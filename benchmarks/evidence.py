"""Prints the figures of docs/statistics.md, measured through a real server.

    python -m benchmarks.evidence DIRECTORY

The directory holds `tep/` and `skab/`, as that page describes. All other rows are seeded.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import subspace_angles
from scipy.signal import lfilter

import streampca
from streampca._core.arrays import Array

RATES = (0.05, 0.01, 0.001)
FAULT_START = 160
SKAB_TRAINING = 400
_MODEL = "evidence"
_SETTLING = 1000

Draw = Callable[[int], Array]
Table = Iterator[Sequence[object]]


def process(width: int, seed: int, *, tail: float = 0, memory: float = 0) -> Draw:
    """Correlated rows: Gaussian, Student's t with `tail` degrees of freedom, or AR(1)."""
    rng = np.random.default_rng(seed)
    variances = np.where(np.arange(width) <= width // 10, 10, 1) / np.arange(1, width + 1)
    mixing = np.sqrt(variances)[:, None] * np.linalg.qr(rng.normal(size=(width, width))).Q

    def draw(n_rows: int) -> Array:
        rows = rng.normal(size=(_SETTLING + n_rows, width))
        if tail:
            rows /= np.sqrt(rng.chisquare(tail, (len(rows), 1)) / (tail - 2))
        if memory:
            rows = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rows, axis=0)
        return rows[_SETTLING:] @ mixing

    return draw


def with_gaps(rows: Array, share: float, seed: int) -> Array:
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def refit(pca: streampca.Client, rows: Array, **options: Any) -> streampca.Model:
    return pca.fit(_MODEL, rows, replace=True, standardize=True, **options)


def alarms(pca: streampca.Client, rows: Array, rate: float = 0.01) -> Array:
    return pca.score(_MODEL, rows, false_alarm_rate=rate).alarm


def read_tep(directory: Path) -> tuple[Array, Array, dict[int, Array]]:
    """The training rows, the healthy test rows, and the test rows of each fault."""
    tests = {int(path.name[1:3]): np.loadtxt(path) for path in sorted(directory.glob("d*_te.dat"))}
    return np.loadtxt(directory / "d00.dat").T, tests.pop(0), tests


def tep_published(pca: streampca.Client, directory: Path) -> tuple[Array, Array]:
    """Each fault with the shares that T² and SPE miss: as we find them, and as published."""
    training, healthy, faults = read_tep(directory)
    refit(pca, training[-480:], n_components=11)

    def statistics(rows: Array) -> Array:
        report = pca.score(_MODEL, rows)
        return np.column_stack([report.t2, report.spe])

    limits = np.sort(statistics(healthy), axis=0)[-10]
    published = np.loadtxt(directory / "published.csv", delimiter=",", skiprows=1)
    found = [
        [fault, *(statistics(faults[int(fault)][FAULT_START:]) <= limits).mean(axis=0)]
        for fault in published[:, 0]
    ]
    return np.array(found), published


def tep_rates(pca: streampca.Client, directory: Path, lags: int) -> tuple[float, float]:
    """The share of healthy rows that alarm, and the mean share of a fault's rows that do not."""
    training, healthy, faults = read_tep(directory)
    refit(pca, training, lags=lags)
    caught = [alarms(pca, rows)[FAULT_START:].mean() for rows in faults.values()]
    return float(alarms(pca, healthy).mean()), 1 - float(np.mean(caught))


def read_skab(path: Path) -> Array:
    """The eight sensors, and then the labels if the file has any."""
    return np.genfromtxt(path, delimiter=";", skip_header=1)[:, 1:10]


def _after_training(pca: streampca.Client, rows: Array, lags: int, rate: float) -> Array:
    refit(pca, rows[:SKAB_TRAINING, :8], lags=lags)
    return alarms(pca, rows[:, :8], rate)[SKAB_TRAINING:]


def skab_labelled(
    pca: streampca.Client, directory: Path, lags: int, rate: float
) -> tuple[float, float]:
    """F1 and the share of false alarms, pooled over the labelled files."""
    files = [read_skab(path) for path in sorted(directory.glob("*/*.csv"))]
    files = [rows for rows in files if rows.shape[1] > 8]
    raised = np.concatenate([_after_training(pca, rows, lags, rate) for rows in files])
    faulty = np.concatenate([rows[SKAB_TRAINING:, 8] == 1 for rows in files])
    return 2 * (raised & faulty).sum() / (raised.sum() + faulty.sum()), raised[~faulty].mean()


def skab_healthy(pca: streampca.Client, directory: Path, lags: int, rate: float) -> float:
    """The share of false alarms, with the healthy file cut to the length of the labelled ones."""
    pieces = np.array_split(read_skab(directory / "anomaly-free.csv"), 8)
    return float(np.mean([_after_training(pca, rows, lags, rate).mean() for rows in pieces]))


def false_alarms(pca: streampca.Client, draw: Draw, n_rows: int, n_fits: int) -> Array:
    """For each of several models, the share of fresh rows that alarm at each of RATES."""
    shares = []
    for _ in range(n_fits):
        refit(pca, draw(n_rows))
        fresh = draw(10_000)
        shares.append([alarms(pca, fresh, rate).mean() for rate in RATES])
    return np.array(shares)


def gap_angles(pca: streampca.Client, seed: int) -> list[float]:
    """Degrees from the true subspace: with no gaps, with 10% imputed, and with 10% mean-filled."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(3, 20))
    rows = rng.normal(size=(3000, 3)) @ loadings + 0.3 * rng.normal(size=(3000, 20))
    gappy = with_gaps(rows, 0.1, seed + 1)
    models = [
        pca.fit(_MODEL, each, replace=True, n_components=3, missing="impute")
        for each in (rows, gappy, np.where(np.isnan(gappy), np.nanmean(gappy, axis=0), gappy))
    ]
    return [np.degrees(subspace_angles(m.components.T, loadings.T)[0]) for m in models]


def _published_table(pca: streampca.Client, data: Path) -> Table:
    yield "Fault", "T² missed", "Published", "SPE missed", "Published"
    for ours, theirs in zip(*tep_published(pca, data / "tep"), strict=True):
        yield int(ours[0]), *(f"{x:.3f}" for x in (ours[1], theirs[1], ours[2], theirs[2]))


def _tep_table(pca: streampca.Client, data: Path) -> Table:
    yield "Lags", "False alarms", "Mean missed"
    for lags in range(4):
        false, missed = tep_rates(pca, data / "tep", lags)
        yield lags, f"{false:.2%}", f"{missed:.3f}"


def _skab_table(pca: streampca.Client, data: Path) -> Table:
    yield "Lags", "Rate", "F1", "False alarms", "False alarms on `anomaly-free.csv`"
    for lags, rate in ((0, 0.01), (2, 0.01), (5, 0.01), (10, 0.01), (10, 0.001)):
        f1, false = skab_labelled(pca, data / "skab", lags, rate)
        healthy = skab_healthy(pca, data / "skab", lags, rate)
        yield lags, f"{rate:.1%}", f"{f1:.3f}", f"{false:.1%}", f"{healthy:.1%}"


def _rates_table(pca: streampca.Client, _: Path) -> Table:
    yield "Rows", "Training size", "At 5%", "At 1%", "At 0.1%", "Middle 80% of models, at 1%"
    kinds = {
        "Gaussian": ({}, [(50, 52), (100, 10), (500, 52), (5000, 52), (20_000, 10), (5000, 200)]),
        "Student's t, 5 degrees": ({"tail": 5}, [(500, 10), (5000, 52)]),
        "AR(1), 0.8": ({"memory": 0.8}, [(50, 20), (500, 10), (5000, 52)]),
        "AR(1), 0.98": ({"memory": 0.98}, [(500, 10), (5000, 10)]),
    }
    for name, (kind, sizes) in kinds.items():
        for n_rows, width in sizes:
            shares = false_alarms(pca, process(width, n_rows, **kind), n_rows, 30)
            low, high = np.quantile(shares[:, 1], [0.1, 0.9])
            means = (f"{share:.2%}" for share in shares.mean(axis=0))
            yield name, f"{n_rows:,} × {width}", *means, f"{low:.1%} to {high:.1%}"


def _learning_table(pca: streampca.Client, _: Path) -> Table:
    yield "Rows", "Half-life", "False alarms, first half", "Second half", "Rows learned"
    kinds = {"Gaussian": {}, "Student's t, 5 degrees": {"tail": 5}, "AR(1), 0.8": {"memory": 0.8}}
    for name, kind in kinds.items():
        for half_life in (None, 200):
            rows = process(10, 0, **kind)(101_000)
            refit(pca, rows[:1000], half_life=half_life)
            with pca.monitor(_MODEL, learn=True) as monitor:
                reports = [monitor.score(batch) for batch in np.split(rows[1000:], 1000)]
            halves = np.reshape([report.alarm for report in reports], (2, -1)).mean(axis=1)
            learned = 1 - np.mean([report.withheld for report in reports])
            yield name, half_life or "none", *(f"{x:.2%}" for x in (*halves, learned))


def _gaps_table(pca: streampca.Client, _: Path) -> Table:
    yield "No gaps", "Imputed", "Filled with the mean"
    yield [f"{x:.2f}°" for x in np.mean([gap_angles(pca, seed) for seed in range(10)], axis=0)]
    draw = process(20, 0)
    refit(pca, draw(3000), missing="impute")
    share = alarms(pca, with_gaps(draw(50_000), 0.1, 0)).mean()
    print(f"\nAt 1%, healthy rows with a tenth of their values missing alarm at {share:.2%}.")


_TABLES = {
    "False alarms on fresh rows": _rates_table,
    "Scoring and then learning": _learning_table,
    "Gaps": _gaps_table,
    "Tennessee Eastman, the published protocol": _published_table,
    "Tennessee Eastman, default limits": _tep_table,
    "SKAB": _skab_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the figures of docs/statistics.md.")
    parser.add_argument("directory", type=Path, help="holds tep/ and skab/")
    data = parser.parse_args().directory
    for name in ("tep/d00.dat", "tep/published.csv", "skab/anomaly-free.csv"):
        if not (data / name).is_file():
            parser.error(f"{data / name} is missing")
    with streampca.local() as pca:
        for title, table in _TABLES.items():
            print(f"\n{title}\n")
            for index, cells in enumerate(table(pca, data)):
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                if not index:
                    print("|---" * len(cells) + "|")


if __name__ == "__main__":
    main()
