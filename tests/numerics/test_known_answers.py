"""Small inputs with closed forms, each of a kind that some PCA library gets wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import streampca
from tests.support.data import B
from tests.support.oracles import assert_is_model_of_b, assert_near

B_SCORES = np.array([[10.0, 0], [-10, 0], [0, -5], [0, 5]])


def test_every_field_of_a_model(learn, pca, model_id):
    model = learn(B)
    assert (model.id, model.n_samples, model.total_weight) == (model_id, 4, 4)
    assert (model.n_features, model.n_components, model.rank) == (2, 2, 2)
    assert (model.feature_names, model.noise_variance) == (None, 0)
    assert_allclose(model.mean, 0, atol=1e-14)
    assert_array_equal(model.scale, [1, 1])
    assert_near(model.components, [[0.6, 0.8], [0.8, -0.6]])
    assert_near(model.explained_variance, [200 / 3, 50 / 3])
    assert_near(model.explained_variance_ratio, [0.8, 0.2])
    assert_near(model.singular_values, np.sqrt([200, 50]))
    assert_near(pca.transform(model_id, B), B_SCORES)
    assert_near(pca.inverse_transform(model_id, B_SCORES), B)


@pytest.mark.parametrize("offset", [1.7e9, -1.7e15])
def test_an_offset_costs_no_accuracy(learn, pca, model_id, offset):
    assert_is_model_of_b(learn(np.tile(B, (5, 1)) + offset), copies=5)
    assert_near(pca.transform(model_id, B + offset), B_SCORES, 1e-13)


def test_float32_is_summed_in_float64(learn):
    model = learn((np.tile(B, (25_000, 1)) + 101_325).astype(np.float32))
    assert_near(model.mean, [101_325, 101_325], 1e-15)
    assert_is_model_of_b(model, copies=25_000)


def test_small_integers_do_not_wrap(learn, pca, model_id):
    X = (B + 200).astype(np.uint8)
    assert_is_model_of_b(learn(X))
    assert_near(pca.transform(model_id, X), B_SCORES)


@pytest.mark.parametrize("position", range(6))
def test_a_discarded_direction_can_still_win(pca, model_id, position):
    batches = [[[0, 2], [0, -2]]] * 5
    batches.insert(position, [[3, 0], [-3, 0]])
    for batch in batches:
        pca.partial_fit(model_id, batch, n_components=1)
        model = pca.get_model(model_id)
    assert_near(np.abs(model.components), [[0, 1]])
    assert_near(model.explained_variance, [40 / 11])


def test_one_row_at_a_time(pca, model_id):
    assert pca.partial_fit(model_id, B[0], n_components=2).n_samples == 1
    with pytest.raises(streampca.FailedPreconditionError, match="at least 2 rows and has 1"):
        pca.transform(model_id, B)
    assert [pca.partial_fit(model_id, row).n_samples for row in B[1:]] == [2, 3, 4]
    assert_near(pca.transform(model_id, B), B_SCORES)


@pytest.mark.parametrize("option", ["whiten", "standardize"])
def test_a_stuck_column_scores_zero(learn, pca, model_id, option):
    model = learn(np.c_[B, np.full(4, 7)], **{option: True})
    scores = pca.transform(model_id, [6, 8, 7.001])
    assert model.rank == 2
    assert np.isfinite(scores).all()
    assert scores[2] == 0
    assert_near(pca.inverse_transform(model_id, scores), [6, 8, 7])


@pytest.mark.parametrize("unit", [1e-20, 1e-120, 1e99])
def test_whitening_has_no_absolute_floor(learn, pca, model_id, unit):
    learn(B * unit, whiten=True)
    scores = pca.transform(model_id, B[0] * unit)
    assert_near(scores, [1.5**0.5, 0])
    assert_near(pca.inverse_transform(model_id, scores), B[0] * unit)


@pytest.mark.parametrize(
    "options", [{}, {"whiten": True}, {"standardize": True}, {"n_components": 0.9}], ids=str
)
def test_identical_rows_have_no_variance(learn, pca, model_id, options):
    model = learn([[0.1, 0.7]] * 30, **options)
    assert (model.rank, model.noise_variance) == (0, 0)
    assert_array_equal(model.explained_variance, 0)
    assert_array_equal(model.explained_variance_ratio, 0)
    assert_near(model.components @ model.components.T, np.eye(model.n_components))
    assert_array_equal(pca.transform(model_id, [0.1, 0.7]), 0)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e200])
@pytest.mark.parametrize("n_rows", [2, 4, 100_000])
def test_a_bad_batch_is_refused_whole(pca, model_id, value, n_rows):
    bad = np.resize(B, (n_rows, 2))
    bad[-1, 1] = value
    pca.partial_fit(model_id, B)
    for write in (pca.partial_fit, lambda *given: pca.fit(*given, replace=True), pca.transform):
        with pytest.raises(streampca.InvalidArgumentError, match=f"row {n_rows - 1}, column 1"):
            write(model_id, bad)
    pca.partial_fit(model_id, B)
    assert_is_model_of_b(pca.get_model(model_id), copies=2)


@pytest.mark.parametrize(
    ("wanted", "count"), [(0.79, 1), (0.81, 2), (np.nextafter(1, 0), 2), (1, 1), (1.0, 2)]
)
def test_shares_and_counts(learn, wanted, count):
    assert learn([[2, 0], [-2, 0], [0, 1], [0, -1]], n_components=wanted).n_components == count


def test_noise_variance_is_the_mean_of_what_is_discarded(learn):
    axes = np.diag([3, 2, 1])
    assert learn([*axes, *-axes], n_components=1).noise_variance == pytest.approx(1, rel=1e-13)


def test_weights_count_as_repeats(learn):
    model = learn(B, [3, 3, 1, 1])
    assert (model.n_samples, model.total_weight) == (4, 8)
    assert_near(model.explained_variance, [600 / 7, 50 / 7])


def test_rows_of_no_weight_leave_no_trace(learn):
    model = learn([[1e90, -1e90], *B, [3e17, 5]], [0, 1, 1, 1, 1, 0])
    assert_allclose(model.mean, 0, atol=1e-14)
    assert_near(model.explained_variance, [200 / 3, 50 / 3])


@pytest.mark.parametrize("weights", [[1, 1, 1], [1, -1, 1, 1], [1, np.nan, 1, 1], [0.25] * 4])
def test_unusable_weights_are_refused(pca, model_id, weights):
    with pytest.raises(streampca.InvalidArgumentError, match="weight"):
        pca.fit(model_id, B, sample_weight=weights)


def test_tied_entries_give_the_first_the_positive_sign(learn):
    model = learn([[1, 2], [3, 4], [1, 3], [2, 4], [2, 3], [1, 4]])
    assert_near(model.explained_variance, [1, 1 / 3])
    assert_near(model.components, np.array([[1, 1], [1, -1]]) / 2**0.5)
