"""Ill-conditioned rows, which take a second pass, beside the only solver that is as accurate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import oracle
from benchmarks.cases import Comparison
from benchmarks.data import Dataset, Rows
from benchmarks.sections.work import Fit, Ingest

_LEVELS = 8


class OneHot(Dataset):
    """Half of the columns encode categories of eight levels, so each eight of them sum to 1."""

    def generate(self) -> Rows:
        rows, rng = super().generate(), np.random.default_rng(0)
        for start in range(0, self.n_columns // 2, _LEVELS):
            levels = rng.choice(_LEVELS, self.n_rows, p=rng.dirichlet(np.full(_LEVELS, 5)))
            rows[:, start : start + _LEVELS] = np.eye(_LEVELS)[levels]
        return rows


class WildRow(Dataset):
    """One row holds the largest 32-bit integer in every column."""

    def generate(self) -> Rows:
        rows = super().generate()
        rows[self.n_rows // 2] = 2**31 - 1
        return rows


class NearlyDependent(Dataset):
    """Spreads from 1 to 1e-6, along random axes."""

    def generate(self) -> Rows:
        rng, width = np.random.default_rng(0), self.n_columns
        axes = np.linalg.qr(rng.standard_normal((width, width))).Q
        spread = rng.standard_normal((self.n_rows, width)) * np.geomspace(1, 1e-6, width)
        return spread @ axes + 5


_KINDS = {
    "one-hot": (OneHot, "one-hot columns"),
    "wild-row": (WildRow, "one wild row"),
    "nearly-dependent": (NearlyDependent, "spreads from 1 to 1e-6"),
}


def _fits() -> Iterator[Comparison]:
    for name, (kind, title) in _KINDS.items():
        for n_rows, width in ((1_000_000, 32), (100_000, 256)):
            # Only all the components show whether the smallest variances are right.
            k = width if kind is NearlyDependent else 8
            fit = Fit(kind(n_rows, width), k)
            comparison = fit.compare(
                f"conditioning/{name}-{n_rows}x{width}",
                f"Fit {n_rows:,} × {width}, k = {k}, {title}",
                fit.ours(),
                fit.sklearn("full", target=3),
            )
            exact = partial(oracle.decompose, n_components=k, by_svd=True)
            # Beside a wild row, the SVD that checks the answer has fewer digits itself.
            tolerance = 1e-6 if kind is WildRow else oracle.EXACT
            yield replace(comparison, exact=exact, tolerance=tolerance)


_STREAM = Ingest(OneHot(400_000, 64), k=8, batch=100)

CASES: list[Comparison] = [
    *_fits(),
    _STREAM.compare(
        "conditioning/one-hot-stream-100x64",
        "Stream, batches of 100 × 64, one-hot columns",
        _STREAM.ours(),
        _STREAM.sklearn(20_000),
    ),
]
