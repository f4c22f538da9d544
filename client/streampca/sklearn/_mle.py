"""Counts of components that scikit-learn takes and the service does not: "mle" and 0."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from streampca._client.results.model import Model
from streampca._core.arrays import Array


@np.errstate(divide="ignore")
def most_likely_count(spectrum: Array, n_samples: float) -> int:
    """The count with the most evidence, by the Laplace approximation in Minka, "Automatic choice
    of dimensionality for PCA". `spectrum` has one variance for each column, largest first.
    """
    d, rank = len(spectrum), int(np.count_nonzero(spectrum))
    if rank < d or d == 1:
        # Rows that lie exactly in a subspace have unbounded evidence for it.
        return max(1, rank)
    k = np.arange(1, d)
    noise = np.cumsum(spectrum[::-1])[-2::-1] / (d - k)
    logs, halves = np.log(spectrum), (d - k + 1) / 2
    n_angles = d * k - k * (k + 1) / 2

    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n_samples / 2 * (np.cumsum(logs)[:-1] + (d - k) * np.log(noise))
    # The log determinant of the Hessian has a term for each kept component and each later one.
    gaps = np.cumsum([np.log(spectrum[i] - spectrum[i + 1 :]).sum() for i in range(d - 1)])
    inverse = 1 / spectrum
    among_kept = np.cumsum([np.log(inverse[j] - inverse[:j]).sum() for j in range(d - 1)])
    to_noise = [np.log(np.maximum(1 / noise[c - 1] - inverse[:c], 0)).sum() for c in k]
    hessian = gaps + among_kept + (d - k) * to_noise + n_angles * np.log(n_samples)
    volume = (n_angles + k) * np.log(2 * np.pi) - hessian - k * np.log(n_samples)
    return int(np.argmax(prior + likelihood + volume / 2)) + 1


def truncated(model: Model, count: int) -> Model:
    """The same model with only its first components."""
    most = min(model.n_samples, model.n_features)
    discarded = model.noise_variance * (most - model.n_components)
    discarded += model.explained_variance[count:].sum()
    return replace(
        model,
        n_components=count,
        components=model.components[:count],
        explained_variance=model.explained_variance[:count],
        explained_variance_ratio=model.explained_variance_ratio[:count],
        singular_values=model.singular_values[:count],
        noise_variance=discarded / max(1, most - count),
    )
