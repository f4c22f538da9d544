"""A model's state in the store: a checkpoint, and a short log of the updates since."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from streampca.limits import check_state, state_bytes
from streampca.moments import Accumulator, Moments, merge
from streampca.moments.state import unpack_scatter
from streampca_server.registry import claims
from streampca_server.registry.claims import Claim
from streampca_server.registry.definition import Definition, parse_definition
from streampca_server.storage import models, receipts, records, served
from streampca_server.storage.models import ModelRow
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.records import Kind, Record
from streampca_server.storage.transaction import Transaction

# What replaying an update costs beyond its size, in bytes that would take as long.
_UPDATE_OVERHEAD = 8 << 10
_SMALLEST_LOG_BUDGET = 1 << 20


@dataclass(frozen=True, slots=True)
class State:
    model_id: str
    revision: int
    definition: Definition
    moments: Moments

    @property
    def nbytes(self) -> int:
        return self.moments.nbytes


@dataclass(frozen=True, slots=True)
class Update:
    moments: Moments
    claim: Claim | None


@dataclass(frozen=True, slots=True)
class Acknowledgement:
    revision: int
    n_samples: int
    duplicate: bool


def load(db: Transaction, row: ModelRow, known: State | None) -> State:
    """The latest state. Only the log after `known` is read, unless the checkpoint is newer."""
    if known is None or not row.checkpoint <= known.revision <= row.revision:
        checkpoint = load_checkpoint(db, row.id, row.checkpoint)
        if checkpoint is None:
            raise records.damaged(row.id, "its checkpoint is missing")
        known = State(row.id, row.checkpoint, parse_definition(row.definition), checkpoint)
    if known.revision == row.revision:
        return known
    total = Accumulator(known.moments.n_features)
    total.add(known.moments)
    for record in records.read(db, row.id, Kind.UPDATE, known.revision + 1, row.revision):
        total.add(_from_record(record))
    if total.n_samples != row.n_samples:
        raise records.damaged(row.id, f"{total.n_samples:,} of its {row.n_samples:,} rows remain")
    return State(row.id, row.revision, known.definition, total.take())


def load_checkpoint(db: Transaction, model_id: str, revision: int) -> Moments | None:
    record = records.find(db, model_id, Kind.CHECKPOINT, revision)
    return None if record is None else _from_record(record)


def append(
    db: Transaction, model_id: str, asked: Definition, updates: Sequence[Update]
) -> tuple[list[Acknowledgement], float]:
    """Log the updates that are not repeats, creating the model if need be.

    Also returns the share of its budget that the log has now used.
    """
    row = models.find(db, model_id)
    order = asked.order_for(parse_definition(row.definition), model_id) if row else None
    last: dict[tuple[str, str], Receipt | None] = {
        sender: receipts.find(db, model_id, *sender)
        for sender in {(u.claim.kind, u.claim.name) for u in updates if u.claim}
    }
    # A repeat must not bring a deleted model back, so creating it waits for a new update.
    fresh: list[Moments] = []
    accepted: dict[tuple[str, str], tuple[Claim, Acknowledgement]] = {}
    acknowledgements = []
    revision, n_samples = (row.revision, row.n_samples) if row else (0, 0)
    for update in updates:
        claim = update.claim
        seen = last[claim.kind, claim.name] if claim else None
        if claim and seen and seen.sequence >= claim.sequence:
            acknowledgements.append(Acknowledgement(seen.revision, seen.n_samples, True))
            continue
        if row is None:
            row = models.create(db, model_id, asked.completed().to_json(), time.time())
            revision = row.revision
        revision, n_samples = revision + 1, n_samples + update.moments.n_samples
        fresh.append(update.moments)
        acknowledgements.append(Acknowledgement(revision, n_samples, False))
        if claim:
            last[claim.kind, claim.name] = Receipt(claim.sequence, revision, n_samples)
            accepted[claim.kind, claim.name] = claim, acknowledgements[-1]
    if row is None or not fresh:
        return acknowledgements, 0.0

    check_state(n_samples, asked.columns.count)
    for claim, acknowledged in accepted.values():
        claims.record(db, model_id, claim, acknowledged.revision, acknowledged.n_samples)
    moments = merge(fresh).reordered(order)
    if row.n_samples:
        kind, checkpoint = Kind.UPDATE, row.checkpoint
        log_cost = row.log_cost + moments.nbytes + _UPDATE_OVERHEAD
    else:
        kind, checkpoint, log_cost = Kind.CHECKPOINT, revision, 0
    records.put(db, model_id, kind, revision, _to_record(moments))
    position = {"revision": revision, "n_samples": n_samples, "updated_at": time.time()}
    models.update(db, model_id, checkpoint=checkpoint, log_cost=log_cost, **position)
    # A budget that grows with the state means a large one is never rewritten for a small batch.
    budget = max(_SMALLEST_LOG_BUDGET, 2 * state_bytes(n_samples, asked.columns.count))
    return acknowledgements, log_cost / budget


def restart(db: Transaction, model_id: str, definition: Definition, moments: Moments) -> ModelRow:
    """Make these moments the whole of a model, as its next revision."""
    now, text = time.time(), definition.to_json()
    row = models.find(db, model_id) or models.create(db, model_id, text, now)
    revision = row.revision + 1
    position = {"revision": revision, "n_samples": moments.n_samples, "updated_at": now}
    models.update(db, model_id, origin=revision, definition=text, **position)
    receipts.delete_kind(db, model_id, claims.PRODUCER)
    checkpoint(db, State(model_id, revision, definition, moments), row.log_cost)
    return models.get(db, model_id)


def checkpoint(db: Transaction, state: State, folded_cost: int) -> None:
    """Put `state` in place of the log up to its revision, which cost `folded_cost`."""
    row = models.find(db, state.model_id)
    if row is None or state.revision <= row.checkpoint:
        return
    records.delete(db, row.id, Kind.UPDATE, 0, state.revision)
    remaining = max(0, row.log_cost - folded_cost)
    models.update(db, row.id, checkpoint=state.revision, log_cost=remaining)
    drop_spare_checkpoints(db, row.id, state.revision)
    keep(db, state)


def keep(db: Transaction, state: State) -> None:
    """Store the moments of a revision, if they are not stored yet."""
    if state.revision not in records.revisions(db, state.model_id, Kind.CHECKPOINT):
        records.put(db, state.model_id, Kind.CHECKPOINT, state.revision, _to_record(state.moments))


def drop_spare_checkpoints(db: Transaction, model_id: str, current: int) -> None:
    tagged = served.tags_of(db, model_id).values()
    needed = {current, *tagged, *served.fitted_revisions(db, model_id)}
    for revision in records.revisions(db, model_id, Kind.CHECKPOINT) - needed:
        records.delete(db, model_id, Kind.CHECKPOINT, revision, revision)


def _to_record(moments: Moments) -> Record:
    return {
        "n_samples": moments.n_samples,
        "total_weight": moments.total_weight,
        "mean": moments.mean,
        "mean_remainder": moments.mean_remainder,
        "scatter": moments.packed_scatter(),
    }


def _from_record(record: Record) -> Moments:
    scatter = unpack_scatter(record["scatter"], record["n_samples"], len(record["mean"]))
    return Moments(**{**record, "scatter": scatter})
