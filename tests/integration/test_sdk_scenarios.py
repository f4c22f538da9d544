"""What a user of the SDK does, from end to end."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

import streampca
from tests.support.data import B, correlated


def test_iris_is_fitted_transformed_and_inverted(pca, model_id):
    frame = load_iris(as_frame=True).data
    oracle = PCA(2, svd_solver="full").fit(frame)

    model = pca.fit(model_id, frame, n_components=2)
    scores = pca.transform(model_id, frame[frame.columns[::-1]])
    back = pca.inverse_transform(model_id, scores)

    assert_allclose(model.singular_values, [25.09996044, 6.01314738], atol=5e-9, rtol=0)
    assert_allclose(scores, oracle.transform(frame), atol=1e-10)
    assert_allclose(back, oracle.inverse_transform(oracle.transform(frame)), atol=1e-10)
    assert list(back.columns) == list(frame.columns)


def test_single_rows_a_stream_and_a_merge_equal_one_fit(pca, model_id):
    rows = correlated(600, 6)
    parts = [f"{model_id}-calls", f"{model_id}-stream"]
    for row in rows[:20]:
        pca.partial_fit(parts[0], row)
    with pca.stream(parts[1]) as stream:
        for row in rows[20:]:
            stream.send(row)

    merged, oracle = pca.merge(model_id, parts), PCA(svd_solver="full").fit(rows)

    assert merged.n_samples == 600
    assert_allclose(merged.explained_variance, oracle.explained_variance_, rtol=1e-10)
    assert_allclose(merged.components, oracle.components_, atol=1e-9)
    assert_allclose(pca.get_covariance(model_id), np.cov(rows.T), atol=1e-10)


@pytest.mark.parametrize("shape", [(10_000, 64), (40, 20_000)], ids=["tall", "wide"])
def test_data_larger_than_a_message_goes_there_and_back(pca, model_id, shape):
    rows = correlated(*shape)
    scores = pca.fit_transform(model_id, rows)
    assert_allclose(pca.inverse_transform(model_id, scores), rows, atol=1e-9)


def test_scores_are_inverted_with_the_revision_that_made_them(pca, model_id):
    scores = pca.fit_transform(model_id, B)
    pca.partial_fit(model_id, correlated(50, 2))
    assert pca.get_model(model_id).revision > scores.revision
    assert_allclose(pca.inverse_transform(model_id, scores), B, atol=1e-12)


def test_concurrent_writers_lose_no_row(pca, model_id):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: pca.partial_fit(model_id, B), range(80)))
    model = pca.get_model(model_id)
    assert model.n_samples == 320
    assert_allclose(model.explained_variance, [16000 / 319, 4000 / 319])


def test_a_model_is_tagged_replaced_listed_and_deleted(pca, model_id):
    first = pca.fit(model_id, B)
    pca.tag(model_id, "approved")
    with pytest.raises(streampca.AlreadyExistsError):
        pca.fit(model_id, 2 * B)
    pca.fit(model_id, 2 * B, replace=True)

    (listed,) = pca.list_models(prefix=model_id)
    assert listed.tags == {"approved": first.revision}
    assert_allclose(pca.get_model(model_id, tag="approved").explained_variance, [200 / 3, 50 / 3])

    pca.delete_model(model_id)
    with pytest.raises(streampca.NotFoundError):
        pca.transform(model_id, B)
