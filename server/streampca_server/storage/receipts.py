"""The `receipts` table: what each request or producer has already committed."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from streampca_server.storage.schema import receipts
from streampca_server.storage.statements import key, keyed

_ONE = keyed(receipts, "model_id", "kind", "name")
_FIND = select(receipts.c.sequence, receipts.c.revision, receipts.c.n_samples).where(_ONE)
_UPDATE = receipts.update().where(_ONE)
_INSERT = receipts.insert()


class Receipt(NamedTuple):
    sequence: int
    revision: int
    n_samples: int


def find(db: Connection, model_id: str, kind: str, name: str) -> Receipt | None:
    row = db.execute(_FIND, key(model_id=model_id, kind=kind, name=name)).first()
    return None if row is None else Receipt(*row)


def put(
    db: Connection, model_id: str, kind: str, name: str, receipt: Receipt, expires_at: float
) -> None:
    identity = {"model_id": model_id, "kind": kind, "name": name}
    values = receipt._asdict() | {"expires_at": expires_at}
    if not db.execute(_UPDATE, key(**identity) | values).rowcount:
        db.execute(_INSERT, identity | values)


def delete_kind(db: Connection, model_id: str, kind: str) -> None:
    db.execute(receipts.delete().where(receipts.c.model_id == model_id, receipts.c.kind == kind))


def delete_expired(db: Connection, now: float) -> None:
    db.execute(receipts.delete().where(receipts.c.expires_at < now))
