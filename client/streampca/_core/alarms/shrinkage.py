"""The variance that a fresh row has along each sample axis."""

import numpy as np

from streampca._core.arrays import Array


def fresh_variances(values: Array, n: float, width: int, n_resolved: int) -> Array:
    """For the sample variances of n rows, and then any directions left empty for want of rows.

    Sample variances are too far apart, the large too large and the small too small. This is the
    nonlinear shrinkage of Ledoit and Péché, with a smoothed Stieltjes transform.
    """
    rank = len(values)
    terms = values / (values - (values * (1 + 1j / np.sqrt(n - 1)))[:, None])
    np.fill_diagonal(terms, 0)
    fresh: Array = values / np.abs(1 - terms.sum(axis=1) / (n - 1)) ** 2 * (1 + 1 / n)
    if n - 1.5 <= rank < width:
        each = (n * n - 1) / (1 / values).sum() / (width - rank)
        fresh = np.concatenate([fresh, np.full(width - rank, each)])
    if n_resolved < rank:
        # The smallest are rough. Generalized cross-validation pins their sum: it gives a fresh
        # row's mean of xᵀ inv(S + ridge) x as dof / (1 - dof / n).
        ridge = values[n_resolved]
        dof = min(float((values / (values + ridge)).sum()), n - 2)
        shares = fresh / (np.pad(values, (0, len(fresh) - rank)) + ridge)
        rest = (1 + 1 / n) * dof / (1 - dof / (n - 1)) - shares[:n_resolved].sum()
        fresh[n_resolved:] *= np.clip(rest / shares[n_resolved:].sum(), 0.25, 4.0)
    return fresh
