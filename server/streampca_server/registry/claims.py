"""Exactly once: a write's claim is checked and recorded in the transaction that makes the write."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from streampca.limits import check_integer, check_name
from streampca_server.storage import receipts
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.transaction import Transaction

PRODUCER = "producer"
_DAY = 24 * 3600
REQUEST_RETENTION_SECONDS = _DAY
PRODUCER_RETENTION_SECONDS = 7 * _DAY


@dataclass(frozen=True, slots=True)
class Claim:
    """Who asks for a write. A request ID is a producer that only ever sends batch 1."""

    kind: str
    name: str
    sequence: int = 1

    @staticmethod
    def of_request(verb: str, request_id: str) -> "Claim | None":
        if not request_id:
            return None
        check_name("request ID", request_id)
        return Claim(verb, request_id)

    @staticmethod
    def of_producer(producer_id: str, sequence: int) -> "Claim":
        check_name("producer ID", producer_id)
        check_integer("sequence", sequence)
        return Claim(PRODUCER, producer_id, sequence)


def find(db: Transaction, model_id: str, claim: Claim | None) -> Receipt | None:
    """The receipt that shows this write to be a repeat, if it is one."""
    receipt = claim and receipts.find(db, model_id, claim.kind, claim.name)
    return receipt if claim and receipt and receipt.sequence >= claim.sequence else None


def record(
    db: Transaction, model_id: str, claim: Claim | None, revision: int, rows: int = 0
) -> None:
    if claim is not None:
        kept = PRODUCER_RETENTION_SECONDS if claim.kind == PRODUCER else REQUEST_RETENTION_SECONDS
        receipt = Receipt(claim.sequence, revision, rows)
        receipts.put(db, model_id, claim.kind, claim.name, receipt, time.time() + kept)


def once(
    model_id: str, claim: Claim | None, body: Callable[[Transaction], int]
) -> Callable[[Transaction], int]:
    """Make a write that returns a revision safe to repeat."""

    def guarded(db: Transaction) -> int:
        if receipt := find(db, model_id, claim):
            return receipt.revision
        revision = body(db)
        record(db, model_id, claim, revision)
        return revision

    return guarded
