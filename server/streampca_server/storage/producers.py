"""Where a producer left off. Every batch asks, so it is one statement over three tables."""

from typing import NamedTuple

from sqlalchemy import bindparam, case, exists, select

from streampca._core.preprocessing import SeriesState
from streampca_server.storage import models, receipts, schema, series
from streampca_server.storage.checked_table import checked, entry
from streampca_server.storage.transaction import Transaction, key, keyed

_MODELS, _RECEIPTS, _SERIES = map(checked, (schema.models, schema.receipts, schema.series))
_FIND = (
    select(
        *_MODELS.stored,
        *_RECEIPTS.stored,
        *_SERIES.stored,
        # Whether each ought to be there.
        *(
            case((each.table.c.name.is_(None), exists().where(each.lists(parameter))), else_=True)
            for each, parameter in ((_RECEIPTS, "_receipt_entry"), (_SERIES, "_series_entry"))
        ),
    )
    .select_from(schema.models)
    .outerjoin(schema.receipts, keyed(schema.receipts, "model_id", "kind", "name"))
    .outerjoin(
        schema.series,
        keyed(schema.series, "model_id") & (schema.series.c.name == bindparam("_series")),
    )
    .where(schema.models.c.id == bindparam("_model_id"))
)
_RECEIPT_AT = len(_MODELS.stored)
_SERIES_AT = _RECEIPT_AT + len(_RECEIPTS.stored)


class ProducerState(NamedTuple):
    definition: str
    last_sequence: int
    series: SeriesState | None


def find(
    db: Transaction, model_id: str, kind: str, name: str, series_name: str
) -> ProducerState | None:
    """None if there is no such model. `kind` and `name` are those of the sender's receipt."""
    entries = {"_receipt_entry": entry((kind, name)), "_series_entry": entry((series_name,))}
    row = db.row(_FIND, key(model_id=model_id, kind=kind, name=name, series=series_name) | entries)
    if row is None:
        models.find(db, model_id)  # Raises if the model's row is lost.
        return None
    model = models.ModelRow._make(_MODELS.verified(row[:_RECEIPT_AT], model_id))
    has_receipt, has_series = row[-2:]
    sequence, position = 0, None
    if has_receipt:
        found = _RECEIPTS.verified(row[_RECEIPT_AT:_SERIES_AT], model_id, kind, name)
        sequence = receipts.from_row(found).sequence
    if has_series:
        position = series.from_row(_SERIES.verified(row[_SERIES_AT:-2], model_id, series_name))
    return ProducerState(model.definition, sequence, position)
