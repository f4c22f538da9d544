"""The transaction of PartialFit: drop the repeats, log the rest, and record who sent them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from streampca._core.columns import Names
from streampca._core.definition import Definition, parse_definition
from streampca._core.errors import AbortedError, quote
from streampca._core.limits import check_state
from streampca._core.options import Options
from streampca._core.preprocessing import SeriesState
from streampca._core.state import Data, Moments
from streampca_server.registry import idempotency, update_log
from streampca_server.registry.idempotency import IdempotencyKey
from streampca_server.storage import models, receipts, series
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.transaction import Transaction


@dataclass(frozen=True, slots=True)
class WriteHeader:
    """What a caller says once, for all the batches of a call."""

    model_id: str
    options: Options
    names: Names
    producer_id: str = ""
    series: str = ""


@dataclass(frozen=True, slots=True)
class Update:
    data: Data
    key: IdempotencyKey | None
    series: SeriesState | None
    # The whole model with this batch in it, if the batch had earlier rows imputed again.
    revised: Moments | None = None


@dataclass(frozen=True, slots=True)
class WriteResult:
    revision: int
    n_samples: int
    duplicate: bool


def append(
    db: Transaction,
    header: WriteHeader,
    assumed: Definition,
    updates: Sequence[Update],
    base_revision: int | None = None,
) -> tuple[list[WriteResult], float, int | None]:
    """Add updates that were made for the definition `assumed`, creating the model if need be.

    Also returns the share of its budget that the log has used, and the new revision if the model
    is exactly `base_revision` and these updates. Only then may a revised model take its place.
    """
    model_id, now = header.model_id, time.time()
    if (row := models.find(db, model_id)) is None:
        row = models.create(db, model_id, assumed.to_json(), now)
        idempotency.forget_batches(db, model_id)
    revision, n_samples = row.last_used, row.n_samples
    senders = {update.key.sender for update in updates if update.key}
    last = {sender: receipts.find(db, model_id, *sender) for sender in senders}
    advanced: dict[tuple[str, str], Receipt] = {}
    fresh, results = [], []
    for update in updates:
        key = update.key
        seen = advanced.get(key.sender) or last[key.sender] if key else None
        if key and seen and idempotency.is_counted(db, row, key, seen):
            results.append(WriteResult(seen.revision, seen.n_samples, True))
            continue
        revision, n_samples = revision + 1, n_samples + update.data.n_samples
        fresh.append(update)
        results.append(WriteResult(revision, n_samples, False))
        if key:
            advanced[key.sender] = Receipt(key.sequence, revision, n_samples)
    if not fresh:
        return results, 0.0, None

    actual = parse_definition(row.definition)
    header.options.check_agrees_with(actual.options, model_id)
    order = assumed.columns.order_for(actual.columns)
    if not assumed.options.learns_like(actual.options) or (
        order is not None and actual.options.lags
    ):
        raise changed_meanwhile(model_id)
    check_state(n_samples, actual.n_features)
    for sender, receipt in advanced.items():
        idempotency.advance(db, row, sender, last[sender], receipt)
    if (position := fresh[-1].series) is not None:
        series.put(db, model_id, position, now + idempotency.PRODUCER_RETENTION_SECONDS)
    batches = [update.data.reordered(order) for update in fresh]
    is_at_base = base_revision == row.revision or base_revision == row.n_samples == 0
    if not (is_at_base and len(fresh) == len(updates)):
        return results, update_log.extend(db, row, batches), None
    for index in reversed(range(len(fresh))):
        if revised := fresh[index].revised:
            moments = actual.accumulator([revised.reordered(order), *batches[index + 1 :]]).take()
            update_log.replace(db, row, update_log.ModelState(model_id, revision, actual, moments))
            return results, 0.0, revision
    return results, update_log.extend(db, row, batches), revision


def changed_meanwhile(model_id: str) -> AbortedError:
    return AbortedError(
        f"model {quote(model_id)} was made anew, with other options or columns, while these rows "
        "were on their way; send them again",
        "CONCURRENT_WRITE",
    )
