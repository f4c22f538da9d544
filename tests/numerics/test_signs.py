"""A component keeps the direction that it was last served with."""

import numpy as np
import pytest

from tests.support.data import correlated
from tests.support.oracles import assert_near

# Its largest entry is negative, so a Fit would point it the other way.
DRIFTED = np.array([0.6, -0.8, 0])
OTHER = np.array([0.0, 0, 1])


@pytest.fixture
def stretch(pca, model_id):
    """Adds two opposite rows, and returns the components that are then served."""

    def stretch(row, **options):
        pca.partial_fit(model_id, [row, -row], **options)
        return pca.get_model(model_id).components

    return stretch


def drift(stretch, **options):
    """Turns the first component from (0.8, -0.6, 0) to DRIFTED, at a length of 1."""
    stretch(1e-6 * np.array([0.8, -0.6, 0]), **options)
    assert_near(stretch(DRIFTED)[0], DRIFTED)


@pytest.mark.parametrize("shape", [(50, 9), (9, 50)], ids=str)
def test_fit_makes_each_largest_entry_positive(learn, shape):
    components = learn(correlated(*shape)).components
    assert (components.max(axis=1) > -components.min(axis=1)).all()


def test_a_score_does_not_jump_when_the_largest_entry_changes(pca, model_id):
    for batch in ([[10, -9], [-10, 9]], [[9, -11], [-9, 11]]):
        pca.partial_fit(model_id, batch)
        assert pca.transform(model_id, [10, -10])[0] == pytest.approx(14.1, abs=0.05)


def test_a_component_follows_a_full_turn(stretch):
    for step, angle in enumerate(np.linspace(0, 2 * np.pi, 17)):
        direction = np.array([np.cos(angle), np.sin(angle)])
        assert stretch(10.0**step * direction)[0] @ direction > 0.99


def test_components_that_swap_places_keep_their_signs(stretch):
    drift(stretch, n_components=2)
    assert_near(stretch(0.5 * OTHER), [DRIFTED, OTHER])
    assert_near(stretch(3 * OTHER), [OTHER, DRIFTED])
    assert_near(stretch(9 * DRIFTED), [DRIFTED, OTHER])


def test_a_last_component_that_drops_out_returns_with_its_sign(stretch):
    drift(stretch, n_components=0.9)
    assert_near(stretch(2 * OTHER), [OTHER, DRIFTED])
    assert_near(stretch(10 * OTHER), [OTHER])
    assert_near(stretch(10 * OTHER), [OTHER])
    assert_near(stretch(10 * DRIFTED), [OTHER, DRIFTED])


@pytest.mark.parametrize("n_components", [1, 0.9])
def test_a_first_component_that_is_displaced_returns_with_its_sign(stretch, n_components):
    drift(stretch, n_components=n_components)
    assert_near(stretch(10 * OTHER), [OTHER])
    assert_near(stretch(100 * DRIFTED), [DRIFTED])


def test_a_new_fit_starts_its_signs_afresh(stretch, pca, model_id):
    drift(stretch, n_components=1)
    model = pca.fit(model_id, [DRIFTED, -DRIFTED], n_components=1, replace=True)
    assert_near(model.components, [-DRIFTED])
