"""A whole store copied into an empty one, of either kind, while servers go on using the source.

It is copied model by model, so that damage costs only the models that it touches.
"""

from dataclasses import dataclass, field

from sqlalchemy import select

from streampca._core.errors import AlreadyExistsError, DataLossError, quote
from streampca._core.state.encoding import decode
from streampca_server.storage import models, records, schema, served
from streampca_server.storage.checked_table import CheckedTable, checked, damaged
from streampca_server.storage.database import Database
from streampca_server.storage.records import RecordKind
from streampca_server.storage.salvage import StoreReader, attempt
from streampca_server.storage.transaction import Transaction


@dataclass
class CopyResult:
    n_models: int = 0
    # A line for each damaged model.
    losses: list[str] = field(default_factory=list)


def copy_store(source: Database, target: Database) -> CopyResult:
    """Copy one instant of the source in one transaction."""
    result = CopyResult()
    with source.reading() as db, target.writing(None) as new:
        # A store that has deleted models still owes their IDs fresh revision numbers.
        if any(new.rows(select(t).limit(1), {}) for t in (schema.models, schema.tombstones)):
            raise AlreadyExistsError(f"the store {target.name} has been used; name an empty one")
        old = StoreReader(db)
        for model_id in old.model_ids():
            try:
                with attempt(new):
                    lost = _copy_model(old, new, model_id)
            except DataLossError as error:
                result.losses.append(f"left out: {error}")
                continue
            result.n_models += models.find(new, model_id) is not None
            if lost:
                result.losses.append(
                    f"copied in part: model {quote(model_id)} lost rows of: {', '.join(lost)}"
                )
        # The source may go on to use numbers that the copy never hears of. Giving them out again
        # would invert old scores with other components.
        models.retire_up_to(new, models.beyond_every_revision())
    return result


def _copy_model(old: StoreReader, new: Transaction, model_id: str) -> list[str]:
    """Returns the tables in which it lost rows. Raises if its numbers depend on one of those."""
    lost = [table.name for table in old.tables if not _copy_rows(old, new, table, model_id)]
    for table in (schema.models, schema.records):
        if table.name in lost:
            raise checked(table).damaged(model_id)
    if row := models.find(new, model_id):
        _check_state(new, row)
    elif checked(schema.records).entries(new, model_id):
        raise checked(schema.models).damaged(model_id)
    if schema.served.name in lost:
        for revision in records.revisions(new, model_id, RecordKind.SNAPSHOT):
            if not served.has(new, model_id, revision):
                served.add(new, model_id, revision, fitted=False)
    # The copy retires more numbers than any tombstone does.
    return [name for name in lost if name != schema.tombstones.name]


def _copy_rows(old: StoreReader, new: Transaction, table: CheckedTable, model_id: str) -> bool:
    """Copy a model's sound rows, and return whether they are all that it had."""
    n_listed = old.count_listed(table, model_id)
    copied: set[str] = set()
    for scan in (False, True):
        is_clean = True
        try:
            for batch in old.batches(table, model_id, scan=scan):
                sound = [row for row in batch if row[0] == model_id and table.is_sound(row)]
                is_clean &= len(sound) == len(batch)
                fresh = {e: row for row in sound if (e := table.entry_of(row)) not in copied}
                table.insert_stored(new, list(fresh.values()))
                copied.update(fresh)
        except DataLossError:
            is_clean = False
        is_whole = len(table.entries(new, model_id)) >= n_listed if n_listed else True
        if is_whole and is_clean:
            return True
    return is_whole and n_listed is not None


def _check_state(db: Transaction, row: models.ModelRow) -> None:
    """The manifest does not list the log, so its rows are counted."""
    found = sum(
        decode(record).n_samples
        for span in (
            (RecordKind.CHECKPOINT, row.checkpoint, row.checkpoint),
            (RecordKind.UPDATE, row.checkpoint + 1, row.revision),
        )
        for record in records.read(db, row.id, *span)
    )
    if found != row.n_samples:
        raise damaged(row.id, f"{found:,} of its {row.n_samples:,} rows remain")
