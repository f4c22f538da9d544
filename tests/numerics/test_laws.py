"""Any split, order or merge of the rows gives the answer of one Fit."""

import uuid
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streampca._core.state import Accumulator, Batch, merge, summarize
from streampca._core.state.validation import check_moments
from tests.support.data import correlated
from tests.support.oracles import assert_near, assert_same_model, full_svd


@st.composite
def splits(draw, n_rows):
    """The indices of the rows, shuffled and cut into batches."""
    cuts = draw(st.sets(st.integers(1, n_rows - 1), max_size=5))
    return np.split(np.array(draw(st.permutations(range(n_rows)))), sorted(cuts))


@st.composite
def awkward_batches(draw):
    """Ties, offsets and mixed units, with weights from none at all to huge."""
    n_rows, n_columns = draw(st.integers(2, 14)), draw(st.integers(1, 6))

    def some(values, count):
        return np.array(draw(st.lists(values, min_size=count, max_size=count)), np.float64)

    X = some(st.integers(-9, 9), n_rows * n_columns).reshape(n_rows, n_columns)
    X += some(st.sampled_from([0, 0.1, 1.7e9, -1e12]), n_columns)
    X *= some(st.sampled_from([1, 1e-30, 1e30]), n_columns)
    weights = some(st.sampled_from([1, 0, 0.3, 7, 1e-9, 1e9]), n_rows)
    weights[0] = weights[0] or 1
    return X, draw(st.sampled_from([None, weights])), draw(splits(n_rows))


@st.composite
def learnable_batches(draw):
    n_rows, n_columns = draw(st.integers(3, 14)), draw(st.integers(2, 8))
    X = correlated(n_rows, n_columns, seed=draw(st.integers(0, 99)))
    others = draw(st.lists(st.integers(0, 3), min_size=n_rows - 3, max_size=n_rows - 3))
    options = {"n_components": draw(st.integers(1, 2)), "standardize": draw(st.booleans())}
    return X, np.array([1, 1, 1, *others]), options, draw(splits(n_rows))


def batch_of(X, weights, rows):
    return Batch(X[rows], None if weights is None else weights[rows])


def assert_exact(moments, X, weights):
    """Against rational arithmetic, with each entry judged on the scale of its own columns."""
    rational = np.vectorize(Fraction, otypes=[object])
    rows, weights = rational(X), rational(np.ones(len(X)) if weights is None else weights)
    mean = weights @ rows / weights.sum()
    scatter = ((rows - mean).T * weights @ (rows - mean)).astype(float)
    roots = np.sqrt(scatter.diagonal())
    assert moments.n_samples == len(X)
    assert_near(moments.total_weight, float(weights.sum()), 1e-14)
    assert (np.abs(moments.scatter.matrix() - scatter) <= 1e-12 * np.outer(roots, roots)).all()
    error = (rational(moments.mean) + rational(moments.mean_remainder) - mean).astype(float)
    assert (np.abs(error) <= 1e-12 * roots / np.sqrt(moments.total_weight)).all()
    check_moments(moments)


@settings(max_examples=150)
@given(awkward_batches(), st.randoms())
def test_moments_merge_exactly_in_any_tree(case, random):
    X, weights, batches = case
    parts = [summarize(batch_of(X, weights, rows)) for rows in batches]
    assert_exact(merge(parts), X, weights)
    while len(parts) > 1:
        random.shuffle(parts)
        parts = [merge(parts[:2]), *parts[2:]]
    assert_exact(parts[0], X, weights)


@settings(max_examples=100)
@given(awkward_batches())
def test_an_accumulator_takes_rows_and_moments_alike(case):
    X, weights, batches = case
    accumulator = Accumulator(X.shape[1])
    for number, rows in enumerate(batches):
        if number % 3 == 2:
            accumulator.add(summarize(batch_of(X, weights, rows)))
        else:
            accumulator.add(batch_of(X, weights, rows))
    assert_exact(accumulator.take(), X, weights)


def test_many_blocks_of_drifting_rows_sum_to_their_covariance():
    X = correlated(60_000, 24) + np.linspace(0, 100, 60_000)[:, None]
    weights = np.arange(len(X)) % 4
    for given_weights in (None, weights):
        moments = summarize(Batch(X, None if given_weights is None else weights.astype(float)))
        expected = np.cov(X.T, fweights=given_weights)
        assert_near(moments.scatter.matrix() / (moments.total_weight - 1), expected, 1e-12)


@settings(max_examples=25)
@given(learnable_batches())
def test_any_batches_in_any_order_equal_one_fit(pca, case):
    X, weights, options, batches = case
    model_id = uuid.uuid4().hex
    for rows in batches:
        pca.partial_fit(model_id, X[rows], sample_weight=weights[rows], **options)
    expected = full_svd(X, weights, **options)
    assert_same_model(pca.get_model(model_id), expected)
    whole = pca.fit(model_id, X, sample_weight=weights, replace=True, **options)
    assert_same_model(whole, expected)


@settings(max_examples=25)
@given(learnable_batches())
def test_any_merge_of_models_equals_one_fit(pca, case):
    X, weights, options, batches = case
    sources = [uuid.uuid4().hex for _ in batches]
    for source, rows in zip(sources, batches, strict=True):
        pca.partial_fit(source, X[rows], sample_weight=weights[rows])
    merged = pca.merge(uuid.uuid4().hex, sources, **options)
    assert merged.n_samples == len(X)
    assert_same_model(merged, full_svd(X, weights, **options))
