"""The bridge reaches the service with the SDK's credentials, at any of several addresses."""

import pytest

import streampca
from tests.mqtt.peers import NAMES, assert_learned, calm, reading, until
from tests.support.guarded import READ, SECRET, UNKNOWN, WRITE, Guarded


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Guarded(tmp_path_factory.mktemp("guarded")) as running:
        yield running


@pytest.fixture
def pca(guarded):
    with streampca.Client(guarded.address, credentials=guarded.credentials(WRITE)) as client:
        yield client


def test_a_refused_token_stops_the_bridge_and_loses_nothing(site, guarded, pca, address, model_id):
    # The other address has no TLS, so every call to it fails.
    flags, rows = (f"--topic={model_id}", f"--server={address},{guarded.address}"), calm(60)
    stranger = site.bridge(*flags, environment=guarded.variables(UNKNOWN))
    site.peer.send(model_id, *map(reading, rows))
    assert "no token that this server knows" in stranger.last_words()
    reader = site.bridge(*flags, environment=guarded.variables(READ), wait=False)
    assert "needs a token with write scope" in reader.last_words()
    writer = site.bridge(*flags, environment=guarded.variables(WRITE))
    assert_learned(pca, model_id, rows)
    assert not any(SECRET in each.log.read_text() for each in (stranger, reader, writer))


def test_a_route_that_only_scores_needs_only_read_scope(site, guarded, pca, model_id):
    pca.fit(model_id, calm(300), feature_names=NAMES)
    flags = f"--topic={model_id}", f"--server={guarded.address}", "--learn=none"
    site.bridge(*flags, environment=guarded.variables(READ))
    site.peer.send(model_id, *map(reading, calm(5)))
    until(lambda: len(site.peer.scores(model_id)) == 5)
