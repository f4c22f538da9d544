"""The `records` table: checkpoints, updates and snapshots, in checksummed parts."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import groupby
from operator import itemgetter

from sqlalchemy import select

from streampca_server.storage import codec
from streampca_server.storage.checked_table import checked, damaged, entry
from streampca_server.storage.codec import Record
from streampca_server.storage.schema import manifest, records
from streampca_server.storage.transaction import Transaction, between, key, keyed

# Parts keep every value far below the databases' limits, and every copy of one short.
_PART_BYTES = 1 << 20

_RECORDS = checked(records)
_SPAN = (
    keyed(records, "model_id", "kind"),
    between(records.c.revision),
)
_READ = _RECORDS.select.where(*_SPAN).order_by(records.c.revision, records.c.part)
_DELETE = records.delete().where(*_SPAN)
_IS_LISTED = select(manifest.c.entry).where(_RECORDS.lists("_entry"))


class RecordKind(StrEnum):
    CHECKPOINT = "checkpoint"
    UPDATE = "update"
    SNAPSHOT = "snapshot"
    # An empty record, which marks a snapshot that a Transform has asked to keep.
    KEPT = "kept"


def put(db: Transaction, model_id: str, kind: RecordKind, revision: int, record: Record) -> None:
    for part, data in enumerate(_parts(record)):
        _RECORDS.insert(db, (model_id, kind.value, revision, part, data))


def read(
    db: Transaction, model_id: str, kind: RecordKind, first: int, last: int
) -> Iterator[Record]:
    """The records from revision `first` to `last`, in order."""
    found = db.rows(_READ, key(model_id=model_id, kind=kind.value, first=first, last=last))
    previous = first - 1
    for revision, parts in groupby(found, itemgetter(2)):
        data = b"".join(
            _RECORDS.verified(stored, model_id, kind.value, revision, number)[-1]
            for number, stored in enumerate(parts)
        )
        if not previous < revision <= last:
            raise _RECORDS.damaged(model_id)
        previous = revision
        try:
            yield codec.decode(data)
        except ValueError as error:
            raise damaged(model_id, f"its {kind} at revision {revision} is cut short") from error


def find(db: Transaction, model_id: str, kind: RecordKind, revision: int) -> Record | None:
    record = next(read(db, model_id, kind, revision, revision), None)
    if record is None and has(db, model_id, kind, revision):
        raise damaged(model_id, f"its {kind} at revision {revision} is missing")
    return record


def has(db: Transaction, model_id: str, kind: RecordKind, revision: int) -> bool:
    """Whether this checkpoint or snapshot has been stored."""
    return bool(db.rows(_IS_LISTED, key(model_id=model_id, entry=entry((kind.value, revision, 0)))))


def revisions(db: Transaction, model_id: str, kind: RecordKind) -> set[int]:
    """Those that have a checkpoint, or a snapshot."""
    keys = (each.split("\t") for each in _RECORDS.entries(db, model_id))
    return {int(revision) for of_kind, revision, *_ in keys if of_kind == kind}


def delete(db: Transaction, model_id: str, kind: RecordKind, revision: int) -> None:
    _RECORDS.delete(db, model_id, kind.value, revision)


def delete_updates(db: Transaction, model_id: str, last: int) -> None:
    db.run(_DELETE, key(model_id=model_id, kind=RecordKind.UPDATE.value, first=0, last=last))


def _parts(record: Record) -> list[bytes | memoryview]:
    pieces = codec.encode(record)
    if sum(map(len, pieces)) <= _PART_BYTES:
        return [b"".join(pieces)]
    return [p[at : at + _PART_BYTES] for p in pieces for at in range(0, len(p), _PART_BYTES)]
