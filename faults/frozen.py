"""A server is stopped with SIGSTOP inside a write to one model, and another is asked to write it.

On PostgreSQL, other models must not wait. On SQLite they do, and health and the log must say so.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import streampca
from faults.history import Verdict
from faults.rig import assemble
from faults.saboteur import happens
from tests.support.freezing import frozen_in_a_write
from tests.support.servers import Server

_PATIENCE_SECONDS = 5
_ROWS = np.random.default_rng(0).normal(size=(10, 3))


def run(store_kind: str, flaw: str | None) -> Verdict:
    verdict = Verdict()
    with (
        ThreadPoolExecutor() as pool,
        assemble(store_kind, flaw) as rig,
        streampca.Client(rig.servers[1].address) as pca,
    ):
        frozen, other = rig.servers
        with frozen_in_a_write(frozen, "locked", _ROWS) as revisions:
            verdict.counts["servers frozen inside a write"] += 1
            write = pool.submit(pca.partial_fit, "locked", _ROWS)
            if wait([write], 0.5).done:
                verdict.violations.append("not locked: two servers wrote a model at once")
            verdict.violations += _held_up(other) if rig.postgres else _unreported(other)
        write.result()
        sent, kept = (len(revisions) + 1) * len(_ROWS), pca.get_model("locked").n_samples
        if kept != sent:
            kind = "rows lost" if kept < sent else "counted twice"
            verdict.violations.append(f"{kind}: {sent} were acknowledged, and {kept} kept")
        if not happens(lambda: _is_serving(other)):
            verdict.violations.append("stuck: health did not recover after the thaw")
        verdict.violations += rig.crashes()
    return verdict


def _held_up(server: Server) -> Iterator[str]:
    try:
        with streampca.Client(server.address, timeout=_PATIENCE_SECONDS) as pca:
            pca.transform(pca.partial_fit("free", _ROWS).id, _ROWS)
    except streampca.Error as error:
        yield f"another model held up: {error}"


def _unreported(server: Server) -> Iterator[str]:
    if not happens(lambda: not _is_serving(server)):
        yield "outage not reported: health says SERVING while nothing commits"
    if "the store is down" not in server.log.read_text():
        yield "outage not reported: the log says nothing"


def _is_serving(server: Server) -> bool:
    with server.channel() as channel:
        reply = HealthStub(channel).Check(HealthCheckRequest(), timeout=_PATIENCE_SECONDS)
    return bool(reply.status == HealthCheckResponse.SERVING)
