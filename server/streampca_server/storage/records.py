"""The `records` table: checkpoints, updates and snapshots, in checksummed parts."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import groupby
from operator import itemgetter

from sqlalchemy import bindparam, select
from xxhash import xxh3_64_digest

from streampca._core.errors import DataLossError, quote
from streampca_server.storage import codec
from streampca_server.storage.codec import Record
from streampca_server.storage.schema import records
from streampca_server.storage.transaction import Transaction, key, keyed

# Parts keep every value far below the databases' limits, and every copy of one short.
_PART_BYTES = 1 << 20

_SPAN = (
    keyed(records, "model_id", "kind"),
    records.c.revision.between(bindparam("_first"), bindparam("_last")),
)
_READ = (
    select(records.c.revision, records.c.checksum, records.c.data)
    .where(*_SPAN)
    .order_by(records.c.revision, records.c.part)
)
_REVISIONS = select(records.c.revision).where(
    keyed(records, "model_id", "kind"), records.c.part == 0
)
_INSERT = records.insert()
_DELETE = records.delete().where(*_SPAN)


class RecordKind(StrEnum):
    CHECKPOINT = "checkpoint"
    UPDATE = "update"
    SNAPSHOT = "snapshot"
    # An empty record, which marks a snapshot that a Transform has asked to keep.
    KEPT = "kept"


def put(db: Transaction, model_id: str, kind: RecordKind, revision: int, record: Record) -> None:
    identity: dict[str, object] = {"model_id": model_id, "kind": kind.value, "revision": revision}
    for part, data in enumerate(_parts(record)):
        db.run(_INSERT, identity | {"part": part, "checksum": xxh3_64_digest(data), "data": data})


def read(
    db: Transaction, model_id: str, kind: RecordKind, first: int, last: int
) -> Iterator[Record]:
    """The records from revision `first` to `last`, in order."""
    span = key(model_id=model_id, kind=kind.value, first=first, last=last)
    for revision, rows in groupby(db.rows(_READ, span), itemgetter(0)):
        try:
            yield codec.decode(b"".join(_verified(checksum, data) for _, checksum, data in rows))
        except ValueError as error:
            raise damaged(model_id, f"its {kind} at revision {revision} is corrupt") from error


def find(db: Transaction, model_id: str, kind: RecordKind, revision: int) -> Record | None:
    return next(read(db, model_id, kind, revision, revision), None)


def revisions(db: Transaction, model_id: str, kind: RecordKind) -> set[int]:
    return set(db.column(_REVISIONS, key(model_id=model_id, kind=kind.value)))


def delete(db: Transaction, model_id: str, kind: RecordKind, first: int, last: int) -> None:
    db.run(_DELETE, key(model_id=model_id, kind=kind.value, first=first, last=last))


def damaged(model_id: str, fault: str) -> DataLossError:
    return DataLossError(f"model {quote(model_id)} is damaged: {fault}", "STORE_DAMAGED")


def _parts(record: Record) -> list[bytes | memoryview]:
    pieces = codec.encode(record)
    if sum(map(len, pieces)) <= _PART_BYTES:
        return [b"".join(pieces)]
    return [p[at : at + _PART_BYTES] for p in pieces for at in range(0, len(p), _PART_BYTES)]


def _verified(checksum: bytes, data: bytes) -> bytes:
    if xxh3_64_digest(data) != checksum:
        raise ValueError("wrong checksum")
    return data
