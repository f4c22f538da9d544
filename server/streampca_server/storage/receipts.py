"""The `receipts` table: what each request or producer has already committed."""

from typing import NamedTuple

from sqlalchemy import bindparam

from streampca_server.storage.checked_table import Row, checked
from streampca_server.storage.schema import receipts
from streampca_server.storage.transaction import Transaction

_RECEIPTS = checked(receipts)
_EXPIRED = _RECEIPTS.select.where(receipts.c.expires_at < bindparam("_now"))


class Receipt(NamedTuple):
    sequence: int
    revision: int
    n_samples: int


def find(db: Transaction, model_id: str, kind: str, name: str) -> Receipt | None:
    row = _RECEIPTS.find(db, model_id, kind, name)
    return None if row is None else from_row(row)


def from_row(row: Row) -> Receipt:
    return Receipt(*row[3:-1])


def put(
    db: Transaction, model_id: str, kind: str, name: str, receipt: Receipt, expires_at: float
) -> None:
    _RECEIPTS.put(db, (model_id, kind, name, *receipt, expires_at))


def delete_kind(db: Transaction, model_id: str, kind: str) -> None:
    _RECEIPTS.delete(db, model_id, kind)


def delete_expired(db: Transaction, now: float) -> None:
    _RECEIPTS.delete_rows(db, _RECEIPTS.sound_rows(db, _EXPIRED, now=now))
