"""False alarms and imputation, measured through a client as docs/statistics.md reports them."""

from typing import Any

import numpy as np
from scipy.linalg import eigvalsh, subspace_angles

import streampca
from streampca._core.arrays import Array
from tests.support.synthetic import TABLES, Draw, process, with_gaps

RATES = (0.05, 0.01, 0.001)
MODEL_ID = "evidence"


def refit(pca: streampca.Client, rows: Array, **options: Any) -> streampca.Model:
    return pca.fit(MODEL_ID, rows, replace=True, standardize=True, **options)


def alarms(pca: streampca.Client, rows: Array, rate: float = 0.01) -> Array:
    return pca.score(MODEL_ID, rows, false_alarm_rate=rate).alarm


def false_alarms(pca: streampca.Client, draw: Draw, n_rows: int, n_fits: int) -> Array:
    """For each of several models, the share of fresh rows that alarm at each of RATES."""
    shares = []
    for _ in range(n_fits):
        refit(pca, draw(n_rows))
        fresh = draw(10_000)
        shares.append([alarms(pca, fresh, rate).mean() for rate in RATES])
    return np.array(shares)


def table_alarms(pca: streampca.Client, n_rows: int, kind: str, seed: int) -> list[float]:
    """The shares of healthy and of faulty fresh rows that alarm, after a table of one of TABLES.

    It has three classes, and a fault adds four of a column's standard deviations.
    """
    rng, total = np.random.default_rng(seed), n_rows + 3000
    classes = rng.integers(3, size=total)
    rows = 20 + process(5, seed)(total) + 3 * rng.normal(size=(3, 5))[classes]
    table, fresh = np.split(rows, [n_rows])
    refit(pca, TABLES[kind](table, classes[:n_rows], rng))
    faults = 4 * rows.std(axis=0) * np.eye(5)[np.arange(len(fresh)) % 5]
    return [alarms(pca, fresh).mean(), alarms(pca, fresh + faults).mean()]


def gap_angles(pca: streampca.Client, seed: int) -> list[float]:
    """Degrees from the true subspace: with no gaps, with 10% imputed, and with 10% mean-filled."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(3, 20))
    rows = rng.normal(size=(3000, 3)) @ loadings + 0.3 * rng.normal(size=(3000, 20))
    gappy = with_gaps(rows, 0.1, seed + 1)
    models = [
        pca.fit(MODEL_ID, each, replace=True, n_components=3, missing="impute")
        for each in (rows, gappy, np.where(np.isnan(gappy), np.nanmean(gappy, axis=0), gappy))
    ]
    return [np.degrees(subspace_angles(m.components.T, loadings.T)[0]) for m in models]


def mismatch(found: Array, expected: Array) -> float:
    """The largest relative error of a covariance matrix's variance, over all directions."""
    return float(np.abs(eigvalsh(found, expected) - 1).max())
