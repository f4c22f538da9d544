"""A few components of a large model come from an iteration, which must miss none of them."""

import numpy as np
import pytest

import streampca
from streampca._core.solver import lanczos
from tests.support.oracles import assert_near

WIDTH, KEPT = 800, 6
TAIL = np.linspace(0.5, 0.1, WIDTH - 8)
SPECTRA = {
    "apart": [90, 70, 50, 30, 20, 10, 5, 2, *TAIL],
    "repeated": [90, 50, 50, 50, 50, 10, 5, 2, *TAIL],
    "tied at the cut": [90, 70, 50, 30, 20, 10, 10, 10, *TAIL],
    "flat": np.linspace(1.001, 1, WIDTH),
    "steep": [1e6, 1e4, 1e2, 10, 5, 3, 2, 1, *TAIL],
    "low rank": [90, 70, 50, 30, 20, 10, 5, 2, *(0 * TAIL)],
}


@pytest.fixture(scope="module")
def bases():
    rng = np.random.default_rng(8)
    scores = rng.normal(size=(WIDTH + 50, WIDTH))
    axes = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH))).Q
    return np.linalg.qr(scores - scores.mean(axis=0)).Q * np.sqrt(len(scores) - 1), axes


@pytest.mark.parametrize("name", SPECTRA)
def test_planted_variances_come_back(address, bases, name):
    (scores, axes), variances = bases, np.array(SPECTRA[name])
    assert lanczos.is_worthwhile(WIDTH, KEPT)
    with streampca.Client(address) as pca:
        model = pca.decompose((scores * np.sqrt(variances)) @ axes + 3, n_components=KEPT)
    np.testing.assert_allclose(model.explained_variance, variances[:KEPT], rtol=1e-9)
    np.testing.assert_allclose(model.noise_variance, variances[KEPT:].mean(), rtol=1e-8)
    assert model.rank == np.count_nonzero(variances)
    covariance, components = (axes.T * variances) @ axes, model.components
    assert_near(components @ covariance, variances[:KEPT, None] * components)
    assert_near(components @ components.T, np.eye(KEPT))


@pytest.mark.parametrize(("found", "is_taken"), [([1, 0], True), ([2, 0], False)])
def test_an_iteration_that_misses_an_axis_is_not_believed(monkeypatch, found, is_taken):
    """ARPACK may miss one, but no matrix makes it do so on every machine."""
    variances = np.array(SPECTRA["apart"])

    def eigsh(matrix, *_, **__):
        return matrix.diagonal()[found], np.eye(WIDTH)[:, found]

    monkeypatch.setattr("scipy.sparse.linalg.eigsh", eigsh)
    assert (lanczos.leading_pairs(np.diag(variances), 2) is not None) == is_taken


@pytest.mark.parametrize("n_components", [1, 5])
def test_tied_variances_get_the_same_components_every_time(pca, n_components):
    noise = np.random.default_rng(0).normal(size=(450, 20))
    X = np.repeat(np.linalg.qr(noise - noise.mean(axis=0)).Q, 20, axis=1)
    first, *others = (pca.decompose(X, n_components=n_components) for _ in range(3))
    for other in others:
        np.testing.assert_array_equal(other.components, first.components)
