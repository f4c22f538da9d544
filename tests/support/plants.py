"""The Tennessee Eastman and SKAB data sets: their loaders, and the protocols that score them."""

from pathlib import Path

import numpy as np

import streampca
from streampca._core.arrays import Array
from tests.support.experiments import MODEL_ID, alarms, refit

FAULT_START = 160
SKAB_TRAINING = 400


def read_tep(directory: Path) -> tuple[Array, Array, dict[int, Array]]:
    """The training rows, the healthy test rows, and the test rows of each fault."""
    tests = {int(path.name[1:3]): np.loadtxt(path) for path in sorted(directory.glob("d*_te.dat"))}
    return np.loadtxt(directory / "d00.dat").T, tests.pop(0), tests


def tep_published(pca: streampca.Client, directory: Path) -> tuple[Array, Array]:
    """Each fault with the shares that T² and SPE miss: as we find them, and as published."""
    training, healthy, faults = read_tep(directory)
    refit(pca, training[-480:], n_components=11)

    def statistics(rows: Array) -> Array:
        report = pca.score(MODEL_ID, rows)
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
