"""Damaged requests to every RPC: each is served or refused cleanly, and a refusal changes nothing."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import grpc
import numpy as np
from google.protobuf.descriptor import MethodDescriptor
from sqlalchemy import select

import streampca
from faults.generating import MODELS, NAMES, TAG, Generator
from faults.history import Verdict
from faults.rig import assemble
from streampca.v1 import pca_pb2 as pb
from streampca.wire.status import decode_error
from streampca_server.storage import schema
from streampca_server.storage.database import Database, open_database

RPCS: list[MethodDescriptor] = [
    rpc for service in pb.DESCRIPTOR.services_by_name.values() for rpc in service.methods
]
_ROWS = np.random.default_rng(0).normal(size=(300, len(NAMES)))
_SECONDS = 30
_REFUSALS = (
    streampca.InvalidArgumentError,
    streampca.NotFoundError,
    streampca.AlreadyExistsError,
    streampca.FailedPreconditionError,
    streampca.ResourceExhaustedError,
)
# All that makes a model, by its ID. Reads add snapshots, and compaction rearranges the log.
_CONTENTS = [
    select(schema.models.c["id", "revision", "n_samples", "origin", "updated_at", "definition"]),
    select(schema.served.c["model_id", "revision"]).where(schema.served.c.fitted),
    select(schema.series.c["model_id", "name", "checksum"]),
    select(schema.receipts),
    select(schema.tags),
]


def run(store_kind: str, n_refusals: int, seed: int) -> Verdict:
    """Send requests until so many have been refused. Damage often leaves a valid one."""
    verdict, generator, refused = Verdict(), Generator(seed), 0
    with (
        assemble(store_kind, None, n_servers=1) as rig,
        closing(open_database(str(rig.servers[0].store))) as database,
        rig.servers[0].channel() as channel,
        streampca.Client(rig.servers[0].address) as pca,
    ):
        for model_id in MODELS:
            _reset(pca, model_id)
        before = _contents(database)
        while refused < n_refusals and rig.servers[0].process.poll() is None:
            # In turn, and each until it refuses one, so that every RPC gets its share.
            rpc = RPCS[refused % len(RPCS)]
            kind, messages = generator.request(rpc)
            n_replies, error = _send(channel, rpc, messages)
            changed = {row[0] for row in before ^ _contents(database)}
            problems = list(judge(error, n_replies, changed))
            for model_id in sorted(changed):
                problems += _unreadable(pca, model_id)
                _reset(pca, model_id)
            if changed:
                before = _contents(database)
            verdict.violations += [f"{p}, in {rpc.name} of {messages!r:.600}" for p in problems]
            refused += error is not None
            verdict.counts[f"refused, damaged in its {kind}" if error else "served"] += 1
            verdict.counts.update([f"reason: {error.reason}"] if error else [])
        verdict.violations += rig.crashes()
    verdict.counts["RPCs"] = min(refused, len(RPCS))
    return verdict


def judge(error: streampca.Error | None, n_replies: int, changed: set[str]) -> Iterator[str]:
    if error is None:
        return
    # An error of gRPC's own has no reason but the name of its code.
    if not isinstance(error, _REFUSALS) or error.reason in grpc.StatusCode.__members__:
        yield f"bad status: {error.reason}: {error}"
    # A stream answers its header first. Each later reply is for a write that stands by itself.
    if changed and n_replies < 2:
        yield f"changed by a refused call: {sorted(changed)!r:.200}"


def _send(
    channel: grpc.Channel, rpc: MethodDescriptor, messages: list[bytes]
) -> tuple[int, streampca.Error | None]:
    # On the wire every call is a stream, so a unary one can be sent no message, or several.
    call: Any = channel.stream_stream(f"/{rpc.containing_service.full_name}/{rpc.name}")
    n_replies = 0
    try:
        for _ in call(iter(messages), timeout=_SECONDS):
            n_replies += 1
    except grpc.RpcError as failure:
        return n_replies, decode_error(failure, "the server")
    return n_replies, None


def _contents(database: Database) -> set[tuple[Any, ...]]:
    with database.reading() as db:
        return {tuple(row) for query in _CONTENTS for row in db.rows(query, {})}


def _unreadable(pca: streampca.Client, model_id: str) -> Iterator[str]:
    """What was accepted must not break later calls."""
    try:
        with suppress(*_REFUSALS):
            model = pca.get_model(model_id)
            if not np.isfinite([*model.components.flat, *model.explained_variance]).all():
                yield "model spoiled: its components or variances are not finite"
            pca.score(model_id, _ROWS[:3])
    except streampca.Error as error:
        yield f"model spoiled: {error.reason}: {error}"


def _reset(pca: streampca.Client, model_id: str) -> None:
    with suppress(streampca.NotFoundError):
        pca.delete_model(model_id)
    if model_id in MODELS:
        pca.fit(model_id, _ROWS, feature_names=NAMES, **MODELS[model_id])
        pca.tag(model_id, TAG)
