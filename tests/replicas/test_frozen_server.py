"""A server is stopped inside a write, and keeps its locks."""

from concurrent.futures import ThreadPoolExecutor

import streampca
from tests.rpc.raw import wait_until
from tests.support.data import B
from tests.support.freezing import frozen_in_a_write
from tests.support.health import health_of
from tests.support.oracles import assert_is_model_of_b


def test_on_postgres_only_that_model_waits(cluster, start_server):
    frozen = start_server(store=cluster.new_database())
    with ThreadPoolExecutor() as pool:
        with frozen_in_a_write(frozen, "a", B) as revisions:
            # As it starts, it also asks for the whole store, to drop what has expired.
            other = start_server(store=frozen.store)
            pca = streampca.Client(other.address)
            write = pool.submit(pca.partial_fit, "a", B)
            wait_until(lambda: '"model_id": "a"' in other.log.read_text())
            for copies in (1, 2, 3):
                pca.partial_fit("b", B)
                assert_is_model_of_b(pca.get_model("b"), copies=copies)
            assert health_of(other.address) == "SERVING"
            assert not write.done()
        write.result()
    with pca:
        assert_is_model_of_b(pca.get_model("a"), copies=len(revisions) + 1)
