"""Prints the figures of docs/statistics.md, measured through a real server.

    python -m benchmarks.evidence DIRECTORY

The directory holds `tep/` and `skab/`, as that page describes. All other rows are seeded.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import streampca
from tests.support.experiments import (
    MODEL_ID,
    alarms,
    false_alarms,
    gap_angles,
    mismatch,
    refit,
    table_alarms,
)
from tests.support.plants import skab_healthy, skab_labelled, tep_published, tep_rates
from tests.support.synthetic import TABLES, factors, mostly_missing, process, with_gaps

Table = Iterator[Sequence[object]]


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


def _filing_table(pca: streampca.Client, _: Path) -> Table:
    sizes = (60, 500, 10_000)
    yield "Training rows", *(f"{n_rows:,} rows" for n_rows in sizes)
    for kind in TABLES:
        shares = (np.mean([table_alarms(pca, n, kind, s) for s in range(30)], 0) for n in sizes)
        yield kind, *(f"{healthy:.2%}, {faulty:.0%}" for healthy, faulty in shares)


def _learning_table(pca: streampca.Client, _: Path) -> Table:
    yield "Rows", "Half-life", "False alarms, first half", "Second half", "Rows learned"
    kinds = {"Gaussian": {}, "Student's t, 5 degrees": {"tail": 5}, "AR(1), 0.8": {"memory": 0.8}}
    for name, kind in kinds.items():
        for half_life in (None, 200):
            rows = process(10, 0, **kind)(101_000)
            refit(pca, rows[:1000], half_life=half_life)
            with pca.monitor(MODEL_ID, learn=True) as monitor:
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


def _batching_table(pca: streampca.Client, _: Path) -> Table:
    yield "Rows to a batch", "First share", "Second share", "Largest difference from one Fit"
    rows = mostly_missing(factors(5000, 5, 1, 0.2))
    pca.fit(MODEL_ID, rows, replace=True, missing="impute")
    whole = pca.get_covariance(MODEL_ID)
    for size in (5000, 1000, 100, 10, 1):
        pca.delete_model(MODEL_ID)
        for batch in np.split(rows, len(rows) // size):
            pca.partial_fit(MODEL_ID, batch, missing="impute")
        shares = pca.get_model(MODEL_ID).explained_variance_ratio
        apart = mismatch(pca.get_covariance(MODEL_ID), whole)
        yield f"{size:,}", f"{shares[0]:.3f}", f"{shares[1]:.4f}", f"{apart:.1%}"


_TABLES = {
    "False alarms on fresh rows": _rates_table,
    "Sorted tables and typos: healthy rows that alarm, faulty rows that alarm": _filing_table,
    "Scoring and then learning": _learning_table,
    "Gaps": _gaps_table,
    "A column that is 90% missing": _batching_table,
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
