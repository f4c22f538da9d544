"""Damaged calls to every RPC. Each is served or cleanly refused, and a refusal changes nothing."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass
from sqlalchemy import select

import streampca
from faults.damage import Vandal, within
from faults.history import Verdict
from faults.rig import assemble
from faults.stock import ROWS, Stock
from streampca._wire.status import decode_error
from streampca.v1 import pca_pb2 as pb
from streampca_server.storage import schema
from streampca_server.storage.database import Database, open_database

RPCS: list[MethodDescriptor] = list(pb.DESCRIPTOR.services_by_name["PcaService"].methods)
_READS = "Get", "List", "Export", "Transform", "InverseTransform", "Decompose"
_SECONDS = 60
_REFUSALS = (
    streampca.InvalidArgumentError,
    streampca.NotFoundError,
    streampca.AlreadyExistsError,
    streampca.FailedPreconditionError,
    streampca.ResourceExhaustedError,
)
# Every table that has a model's ID first, with checksums standing in for the large values.
_CONTENTS = {
    table.name: select(*(column for column in table.c if column.name != "data"))
    for table in schema.metadata.sorted_tables
    if "checksum" in table.c
}


@dataclass(frozen=True)
class Outcome:
    error: streampca.Error | None
    # The revisions that the replies name. A stream may have some before it is refused.
    revisions: set[int]


def run(store_kind: str, n_refusals: int, seed: int, flaw: str | None) -> Verdict:
    """Send calls until so many have been refused. Damage often leaves a valid one."""
    verdict, refused = Verdict(), 0
    with (
        assemble(store_kind, flaw, n_servers=1) as rig,
        closing(open_database(str(rig.servers[0].store))) as database,
        rig.servers[0].channel() as channel,
        streampca.Client(rig.servers[0].address) as pca,
    ):
        stock = Stock(pca)
        vandal, before = Vandal(seed, stock), _contents(database)
        while refused < n_refusals and rig.servers[0].process.poll() is None:
            # In turn, and each until it refuses one, so that every RPC gets its share.
            rpc = RPCS[refused % len(RPCS)]
            kind, messages = vandal.call(rpc)
            outcome, after = send(channel, rpc, messages), _contents(database)
            changed = {model_id: 0 for _, model_id, *_ in before ^ after}
            changed |= {row[1]: row[2] for row in after - before if row[0] == "models"}
            problems = list(judge(rpc.name, outcome, changed))
            for model_id in sorted(changed):
                problems += _spoiled(pca, model_id)
                stock.reset(model_id)
            before = _contents(database) if changed else after
            where = f"{rpc.name} after {refused} refusals, damaged in its {kind}"
            verdict.violations += [f"{each}, in {where}: {messages!r:.300}" for each in problems]
            refused += outcome.error is not None
            verdict.counts[f"refused, damaged in the {kind}" if outcome.error else "served"] += 1
            verdict.counts.update([f"reason: {outcome.error.reason}"] if outcome.error else [])
        verdict.violations += rig.crashes()
    verdict.counts["RPCs"] = min(refused, len(RPCS))
    return verdict


def judge(rpc_name: str, outcome: Outcome, changed: Mapping[str, int]) -> Iterator[str]:
    """`changed` has each model that differs in the store, with its new revision or else 0."""
    error = outcome.error
    # An error of gRPC's own has no reason but the name of its code.
    if error and (not isinstance(error, _REFUSALS) or error.reason in grpc.StatusCode.__members__):
        yield f"bad status: {error.reason}, {error}"
    for model_id, revision in changed.items():
        if rpc_name.startswith(_READS):
            yield f"changed by a read: {model_id!r}"
        elif error and revision not in outcome.revisions - {0}:
            yield f"changed without an acknowledgement: {model_id!r}"


def send(channel: grpc.Channel, rpc: MethodDescriptor, messages: list[bytes]) -> Outcome:
    # On the wire every call is a stream, so a unary one can be sent no message, or several.
    call: Any = channel.stream_stream(f"/{rpc.containing_service.full_name}/{rpc.name}")
    revisions: set[int] = set()
    try:
        for data in call(iter(messages), timeout=_SECONDS):
            reply = GetMessageClass(rpc.output_type).FromString(data)
            revisions.update(getattr(part, "revision", 0) for part in within(reply))
    except grpc.RpcError as failure:
        return Outcome(decode_error(failure, "the server"), revisions)
    return Outcome(None, revisions)


def _contents(database: Database) -> set[tuple[Any, ...]]:
    with database.reading() as db:
        return {(name, *row) for name, query in _CONTENTS.items() for row in db.rows(query, {})}


def _spoiled(pca: streampca.Client, model_id: str) -> Iterator[str]:
    """What was accepted must not break later calls."""
    try:
        yield from _unreadable(pca, model_id)
        with suppress(*_REFUSALS):
            pca.partial_fit(model_id, ROWS[:30])
        yield from _unreadable(pca, model_id)
    except streampca.Error as error:
        yield f"model spoiled: {error.reason}, {error}"


def _unreadable(pca: streampca.Client, model_id: str) -> Iterator[str]:
    with suppress(*_REFUSALS):
        model = pca.get_model(model_id)
        if not np.isfinite([*model.components.flat, *model.explained_variance]).all():
            yield "model spoiled: its components or variances are not finite"
        pca.score(model_id, ROWS[:3], top_sensors=1)
