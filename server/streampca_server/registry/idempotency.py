"""Exactly once: a write's key is checked and recorded in the transaction that makes the write.

A repeat is acknowledged only while the model holds the rows of the first write. If the model has
been deleted, the write is made again. If it has been replaced, the repeat is refused: a merge or an
import may have brought those rows back, and nothing tells whether it did.
"""

import time
from dataclasses import dataclass

from streampca._core.errors import FailedPreconditionError, InvalidArgumentError, quote
from streampca._core.limits import check_integer, check_name
from streampca_server.storage import models, receipts
from streampca_server.storage.models import ModelRow
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.transaction import Transaction

PRODUCER, PARTIAL_FIT = "producer", "partial_fit"
# A producer's last receipt from before a replacement, once the producer has written again.
_REPLACED = "replaced"
# A merge into one of its sources: the origin that it made, and the oldest revision that it kept.
_SELF_MERGE = "self_merge", ""
_DAY = 24 * 3600
REQUEST_RETENTION_SECONDS = _DAY
PRODUCER_RETENTION_SECONDS = 7 * _DAY
_UNTIL_DELETED = 36_500 * _DAY


@dataclass(frozen=True, slots=True)
class IdempotencyKey:
    """Who asks for a write. A request ID is a producer that only ever sends batch 1."""

    kind: str
    name: str
    sequence: int = 1
    first_sequence: int = 1

    @staticmethod
    def of_request(verb: str, request_id: str) -> "IdempotencyKey | None":
        if not request_id:
            return None
        check_name("request ID", request_id)
        return IdempotencyKey(verb, request_id)

    @staticmethod
    def of_producer(producer_id: str, sequence: int, first_sequence: int) -> "IdempotencyKey":
        check_name("producer ID", producer_id)
        check_integer("sequence", sequence)
        if first_sequence > sequence:
            raise InvalidArgumentError(
                f"the first sequence is {first_sequence}; it must be at most the last, {sequence}",
                "INVALID_NUMBER",
            )
        return IdempotencyKey(PRODUCER, producer_id, sequence, first_sequence or sequence)

    @property
    def sender(self) -> tuple[str, str]:
        return self.kind, self.name

    def is_repeat_after(self, receipt: Receipt) -> bool:
        if self.first_sequence <= receipt.sequence < self.sequence:
            raise FailedPreconditionError(
                f"the batch spans sequences {self.first_sequence} to {self.sequence}, and those up "
                f"to {receipt.sequence} are counted; send only the rest",
                "SEQUENCE_OVERLAP",
            )
        return self.sequence <= receipt.sequence


def find(db: Transaction, model_id: str, key: IdempotencyKey | None) -> Receipt | None:
    """The receipt that shows this write to be a repeat, if it is one."""
    receipt = key and receipts.find(db, model_id, *key.sender)
    return receipt if key and receipt and key.is_repeat_after(receipt) else None


def find_rows(db: Transaction, model_id: str, key: IdempotencyKey | None) -> Receipt | None:
    """As `find`, for a write that brings rows."""
    receipt = key and receipts.find(db, model_id, *key.sender)
    row = receipt and models.find(db, model_id)
    return receipt if key and receipt and row and is_counted(db, row, key, receipt) else None


def is_counted(db: Transaction, row: ModelRow, key: IdempotencyKey, last: Receipt) -> bool:
    """Whether the model holds this write's rows, given the last receipt of its sender."""
    if not key.is_repeat_after(last):
        return False
    lost = last if _is_replaced(db, row, last) else None
    if lost is None and key.kind == PRODUCER:
        lost = receipts.find(db, row.id, _REPLACED, key.name)
    if lost is None or lost.sequence < key.first_sequence:
        return True
    what, remedy = f"request {quote(key.name)}", "give another request ID"
    if key.kind == PRODUCER:
        what = f"producer {quote(key.name)} up to sequence {lost.sequence}"
        remedy = "give a higher sequence or another producer ID"
    raise FailedPreconditionError(
        f"model {quote(row.id)} had counted {what} at revision {lost.revision}, and has been "
        f"replaced since; if it lacks these rows, {remedy}",
        "MODEL_REPLACED",
    )


def record(db: Transaction, model_id: str, key: IdempotencyKey | None, revision: int) -> None:
    if key is not None:
        _put(db, model_id, key.sender, Receipt(key.sequence, revision, 0))


def advance(
    db: Transaction, row: ModelRow, sender: tuple[str, str], last: Receipt | None, new: Receipt
) -> None:
    """Put a sender's new receipt in place of its last."""
    if last and _is_replaced(db, row, last):
        receipts.put(db, row.id, _REPLACED, sender[1], last, time.time() + _UNTIL_DELETED)
    _put(db, row.id, sender, new)


def carry_over(db: Transaction, before: ModelRow, origin: int) -> None:
    """Keep the receipts valid across a replacement that has all the model's rows."""
    mark = Receipt(origin, _oldest_held(db, before), 0)
    receipts.put(db, before.id, *_SELF_MERGE, mark, time.time() + PRODUCER_RETENTION_SECONDS)


def forget_producers(db: Transaction, model_id: str) -> None:
    for kind in (PRODUCER, _REPLACED):
        receipts.delete_kind(db, model_id, kind)


def forget_batches(db: Transaction, model_id: str) -> None:
    """For a model that starts from a caller's rows, and so has none of a deleted one's."""
    receipts.delete_kind(db, model_id, PARTIAL_FIT)


def _is_replaced(db: Transaction, row: ModelRow, receipt: Receipt) -> bool:
    return receipt.revision < row.origin and receipt.revision < _oldest_held(db, row)


def _oldest_held(db: Transaction, row: ModelRow) -> int:
    """The model holds the rows of this revision and of every later one."""
    mark = receipts.find(db, row.id, *_SELF_MERGE)
    return mark.revision if mark and mark.sequence == row.origin else row.origin


def _put(db: Transaction, model_id: str, sender: tuple[str, str], receipt: Receipt) -> None:
    kept = PRODUCER_RETENTION_SECONDS if sender[0] == PRODUCER else REQUEST_RETENTION_SECONDS
    receipts.put(db, model_id, *sender, receipt, time.time() + kept)
