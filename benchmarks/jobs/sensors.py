"""Scoring rows through the SDK, and scoring them and then learning from them."""

import numpy as np

from benchmarks.data import Rows, batches
from benchmarks.jobs.sdk import scratch_model
from benchmarks.jobs.timing import Trial, once, repeated


def score(rows: Rows, *, address: str, k: int, batch: int) -> Trial:
    """Score one batch with a fitted model. The answer is each row's T²."""
    with scratch_model(address) as (pca, model_id):
        pca.fit(model_id, rows, n_components=k)
        return repeated(lambda: pca.score(model_id, rows[:batch]).t2)


def transform(rows: Rows, *, address: str, k: int, batch: int) -> Trial:
    """Transform the same batch. Its T² is worked out after the clock stops."""
    with scratch_model(address) as (pca, model_id):
        model = pca.fit(model_id, rows, n_components=k)
        trial = repeated(lambda: pca.transform(model_id, rows[:batch]))
    return Trial(trial.seconds, np.square(trial.answer) @ (1 / model.explained_variance))


def monitor(
    rows: Rows, *, address: str, k: int, batch: int, fitted: int, half_life: float, follow: bool
) -> Trial:
    """Fit the first rows, then score and learn the rest, until the last report has come.

    The answer is the model's variances over the exact ones of the rows that were not withheld.
    """
    parts = batches(rows[fitted:], batch)
    with scratch_model(address) as (pca, model_id):
        pca.fit(model_id, rows[:fitted], n_components=k, half_life=half_life)
        with pca.monitor(model_id, learn=True) as watcher:
            reports = watcher.follow(parts) if follow else map(watcher.score, parts)
            trial = once(lambda: list(reports), len(rows) - fitted)
        variances = pca.get_model(model_id).explained_variance
    withheld = np.concatenate([report.withheld for report in trial.answer])
    if withheld.mean() > 0.01 or any(report.not_scored for report in trial.answer):
        raise RuntimeError("healthy rows were withheld or not scored, so work was left undone")
    learned = np.concatenate([rows[:fitted], rows[fitted:][~withheld]])
    weights = 0.5 ** (np.arange(len(learned))[::-1] / half_life)
    scatter = np.cov(learned, rowvar=False, aweights=weights, ddof=0) * weights.sum()
    exact = np.linalg.eigvalsh(scatter)[::-1][:k] / (weights.sum() - 1)
    return Trial(trial.seconds, variances / exact)
