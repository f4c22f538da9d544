"""The estimator takes the SDK's credentials and addresses, and no copy of it holds the token."""

import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA as NativePCA

import streampca
from streampca.sklearn import PCA
from tests.support.guarded import READ, SECRET, WRITE, Guarded


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Guarded(tmp_path_factory.mktemp("guarded")) as running:
        yield running


def test_each_estimator_calls_with_its_own_token(guarded, X, model_id):
    def estimator(token, **more):
        return PCA(server=guarded.address, credentials=guarded.credentials(token), **more)

    assert estimator(WRITE, model_id=model_id).fit(X).revision_ == 1
    reader = clone(estimator(READ)).fit(X)
    assert_allclose(reader.explained_variance_, NativePCA().fit(X).explained_variance_)
    with pytest.raises(streampca.PermissionDeniedError):
        reader.publish(model_id, replace=True)


def test_a_new_token_takes_over_between_batches(guarded, X, model_id):
    pca = PCA(server=guarded.address, credentials=guarded.credentials(WRITE), model_id=model_id)
    pca.partial_fit(X).set_params(credentials=guarded.credentials(READ))
    with pytest.raises(streampca.PermissionDeniedError):
        pca.partial_fit(X)
    assert pca.set_params(credentials=guarded.credentials(WRITE)).partial_fit(X).revision_ == 2


def test_the_token_is_in_no_pickle_or_repr(guarded, X, model_id):
    pca = PCA(server=guarded.address, credentials=guarded.credentials(WRITE), model_id=model_id)
    saved = pickle.dumps(pca.fit(X))
    assert SECRET.encode() not in saved
    assert SECRET not in repr(pca) + pca._repr_html_()
    assert pca.credentials.token == WRITE
    assert_allclose(pickle.loads(saved).transform(X), pca.transform(X))
    with pytest.raises(streampca.UnauthenticatedError):
        pickle.loads(saved).fit(X)


def test_credentials_from_the_environment(guarded, X, monkeypatch):
    with pytest.raises(streampca.UnavailableError):
        PCA(server=guarded.address).fit(X)
    for name, value in guarded.variables(READ).items():
        monkeypatch.setenv(name, value)
    assert pickle.loads(pickle.dumps(PCA(server=guarded.address))).fit(X).n_samples_ == len(X)


def test_several_addresses(start_server, address, client, X, model_id):
    (gone := start_server()).stop()
    pca = PCA(server=[gone.address, address], model_id=model_id)
    for batch in (X[:40], X[40:80], X[80:]):
        pca.partial_fit(batch)
    assert client.get_model(model_id).n_samples == len(X)
