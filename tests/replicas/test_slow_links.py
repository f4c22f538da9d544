"""A slow link must not be taken for a frozen server."""

import numpy as np

import streampca
from tests.support.proxy import Proxy


def test_a_ping_may_wait_behind_a_long_reply(address, model_id):
    rows = np.random.default_rng(0).normal(size=(3, 30_000))
    with streampca.Client(address) as near:
        model = near.fit(model_id, rows, n_components=2)
    with (
        Proxy(address, reply_bytes_per_second=50_000) as link,
        streampca.Client(link.address, retry_for=0) as far,
    ):
        np.testing.assert_array_equal(far.get_model(model_id).components, model.components)
