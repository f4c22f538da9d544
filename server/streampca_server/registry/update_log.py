"""A model's state in the store: a checkpoint, and a short log of the updates since.

Each is stored as rows or as moments, whichever is smaller.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from streampca._core.definition import Definition, parse_definition
from streampca._core.limits import state_bytes
from streampca._core.state import Data, Moments
from streampca._core.state.calibration_rows import recent_capacity
from streampca._core.state.encoding import decode, encode
from streampca_server import blas_threads
from streampca_server.storage import models, records, served
from streampca_server.storage.checked_table import damaged
from streampca_server.storage.models import ModelRow
from streampca_server.storage.records import RecordKind
from streampca_server.storage.transaction import Transaction

# What replaying an update costs beyond its size, in bytes that would take as long.
_UPDATE_OVERHEAD = 4 << 10
_SMALLEST_LOG_BUDGET = 1 << 20


@dataclass(frozen=True, slots=True)
class ModelState:
    model_id: str
    revision: int
    definition: Definition
    moments: Moments

    @property
    def nbytes(self) -> int:
        return self.moments.nbytes


def load(db: Transaction, row: ModelRow, known: ModelState | None) -> ModelState:
    """The latest state. Only the log after `known` is read, unless the checkpoint is newer."""
    definition = parse_definition(row.definition)
    if known is None or not row.checkpoint <= known.revision <= row.revision:
        known = load_checkpoint(db, row.id, row.checkpoint, definition)
    if known is None:
        raise damaged(row.id, "its checkpoint is missing")
    if known.revision == row.revision:
        return known
    updates = records.read(db, row.id, RecordKind.UPDATE, known.revision + 1, row.revision)
    total = definition.accumulator([known.moments])
    with blas_threads.enough_for(
        (row.n_samples - known.moments.n_samples) * definition.n_features**2
    ):
        for record in updates:
            total.add(decode(record))
        moments = total.take()
    if (found := moments.n_samples) != row.n_samples:
        raise damaged(row.id, f"{found:,} of its {row.n_samples:,} rows remain")
    return ModelState(row.id, row.revision, definition, moments)


def is_quick_to_update(known: ModelState, row: ModelRow) -> bool:
    """Whether `load` would take less time than a hop to a thread."""
    width, new_rows = known.moments.n_features, row.n_samples - known.moments.n_samples
    is_close = row.checkpoint <= known.revision <= row.revision <= known.revision + 8
    return is_close and (new_rows + width) * width <= 1 << 15


def load_checkpoint(
    db: Transaction, model_id: str, revision: int, definition: Definition
) -> ModelState | None:
    if (record := records.find(db, model_id, RecordKind.CHECKPOINT, revision)) is None:
        return None
    return ModelState(
        model_id, revision, definition, definition.accumulator([decode(record)]).take()
    )


def extend(db: Transaction, row: ModelRow, batches: Sequence[Data]) -> float:
    """Log each batch as a revision. Returns the share of its budget that the log has now used."""
    definition = parse_definition(row.definition)
    data = batches[0] if len(batches) == 1 else definition.accumulator(batches).take_smaller()
    revision, n_samples = row.last_used + len(batches), row.n_samples + data.n_samples
    checkpoint, log_cost = row.checkpoint, row.log_cost
    if not checkpoint:
        checkpoint = revision
        records.put(db, row.id, RecordKind.CHECKPOINT, revision, encode(data))
    elif data.n_samples:
        log_cost += data.nbytes + _UPDATE_OVERHEAD
        records.put(db, row.id, RecordKind.UPDATE, revision, encode(data))
    position = {"revision": revision, "n_samples": n_samples, "updated_at": time.time()}
    models.update(db, row, checkpoint=checkpoint, log_cost=log_cost, **position)
    # The budget grows with the checkpoint, so a large one is never rewritten for a small batch.
    width = definition.n_features
    size = state_bytes(n_samples, width) + 8 * width * min(n_samples, recent_capacity(width))
    return log_cost / max(_SMALLEST_LOG_BUDGET, 2 * size)


def replace(db: Transaction, row: ModelRow, state: ModelState) -> None:
    """Advance to a state that is more than the merge of the present one and some new rows."""
    position = {"revision": state.revision, "n_samples": state.moments.n_samples}
    models.update(db, row, updated_at=time.time(), **position)
    checkpoint(db, state, row.log_cost)


def restart(db: Transaction, model_id: str, definition: Definition, moments: Moments) -> ModelRow:
    """Make these moments the whole of a model, as its next revision."""
    now, text = time.time(), definition.to_json()
    row = models.find(db, model_id) or models.create(db, model_id, text, now)
    revision = row.last_used + 1
    position = {"revision": revision, "n_samples": moments.n_samples, "updated_at": now}
    models.update(db, row, origin=revision, definition=text, **position)
    checkpoint(db, ModelState(model_id, revision, definition, moments), row.log_cost)
    return models.get(db, model_id)


def checkpoint(db: Transaction, state: ModelState, folded_cost: int) -> None:
    """Put `state` in place of the log up to its revision, which cost `folded_cost`."""
    row = models.find(db, state.model_id)
    if row is None or state.revision <= row.checkpoint:
        return
    records.delete_updates(db, row.id, state.revision)
    remaining = max(0, row.log_cost - folded_cost)
    models.update(db, row, checkpoint=state.revision, log_cost=remaining)
    drop_if_spare(db, row.id, row.checkpoint, state.revision)
    keep(db, state)


def keep(db: Transaction, state: ModelState) -> None:
    """Store the moments of a revision, if they are not stored yet."""
    if not records.has(db, state.model_id, RecordKind.CHECKPOINT, state.revision):
        records.put(
            db, state.model_id, RecordKind.CHECKPOINT, state.revision, encode(state.moments)
        )


def drop_if_spare(db: Transaction, model_id: str, revision: int, current: int) -> None:
    """Drop the checkpoint of a revision, unless it is the current one, fitted or tagged."""
    if revision not in (0, current) and not served.is_fitted_or_tagged(db, model_id, revision):
        records.delete(db, model_id, RecordKind.CHECKPOINT, revision)
