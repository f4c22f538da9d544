"""Exactly once: a write's key is checked and recorded in the transaction that makes the write."""

import time
from dataclasses import dataclass

from streampca._core.errors import FailedPreconditionError, InvalidArgumentError
from streampca._core.limits import check_integer, check_name
from streampca_server.storage import receipts
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.transaction import Transaction

PRODUCER = "producer"
_DAY = 24 * 3600
REQUEST_RETENTION_SECONDS = _DAY
PRODUCER_RETENTION_SECONDS = 7 * _DAY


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


def record(db: Transaction, model_id: str, key: IdempotencyKey | None, revision: int) -> None:
    if key is not None:
        put(db, model_id, key.sender, Receipt(key.sequence, revision, 0))


def put(db: Transaction, model_id: str, sender: tuple[str, str], receipt: Receipt) -> None:
    kept = PRODUCER_RETENTION_SECONDS if sender[0] == PRODUCER else REQUEST_RETENTION_SECONDS
    receipts.put(db, model_id, *sender, receipt, time.time() + kept)
