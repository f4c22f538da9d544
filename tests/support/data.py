"""Small inputs with known answers, and the public data sets."""

import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]

# Variances 200/3 and 50/3, components (0.6, 0.8) and (0.8, -0.6).
B = np.array([[6.0, 8], [-6, -8], [-4, 3], [4, -3]])
B.flags.writeable = False


def public_data(name):
    """A file of the public data sets, whose licences keep them out of the repository."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        missing = pytest.fail if os.environ.get("STREAMPCA_TEST_NO_SKIPS") else pytest.skip
        missing(f"the public data set ../shared/data/{name} is absent")
    return path


def correlated(n_rows, n_columns, seed=0):
    """Rows with well-separated variances, correlated columns and a mean away from zero."""
    rng = np.random.default_rng(seed)
    rank = min(n_rows, n_columns)
    axes = np.linalg.qr(rng.normal(size=(n_columns, rank))).Q
    spread = rng.normal(size=(n_rows, rank)) * np.geomspace(10, 0.1, rank)
    return spread @ axes.T + rng.normal(scale=20, size=n_columns)
