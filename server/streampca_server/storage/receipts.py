"""The `receipts` table: what each request or producer has already committed."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from streampca_server.storage.schema import receipts
from streampca_server.storage.transaction import Transaction, key, keyed

_ONE = keyed(receipts, "model_id", "kind", "name")
_FIND = select(receipts.c.sequence, receipts.c.revision, receipts.c.n_samples).where(_ONE)
_UPDATE = receipts.update().where(_ONE)
_INSERT = receipts.insert()
_DELETE_KIND = receipts.delete().where(keyed(receipts, "model_id", "kind"))
_DELETE_EXPIRED = receipts.delete().where(receipts.c.expires_at < bindparam("_now"))


class Receipt(NamedTuple):
    sequence: int
    revision: int
    n_samples: int


def find(db: Transaction, model_id: str, kind: str, name: str) -> Receipt | None:
    row = db.row(_FIND, key(model_id=model_id, kind=kind, name=name))
    return None if row is None else Receipt(*row)


def put(
    db: Transaction, model_id: str, kind: str, name: str, receipt: Receipt, expires_at: float
) -> None:
    identity = {"model_id": model_id, "kind": kind, "name": name}
    values = receipt._asdict() | {"expires_at": expires_at}
    if not db.run(_UPDATE, key(**identity) | values):
        db.run(_INSERT, identity | values)


def delete_kind(db: Transaction, model_id: str, kind: str) -> None:
    db.run(_DELETE_KIND, key(model_id=model_id, kind=kind))


def delete_expired(db: Transaction, now: float) -> None:
    db.run(_DELETE_EXPIRED, key(now=now))
