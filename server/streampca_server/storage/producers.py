"""Where a producer left off. Every batch asks, so it is one statement over three tables."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from streampca._core.preprocessing import SeriesState
from streampca_server.storage import schema, series
from streampca_server.storage.schema import models, receipts
from streampca_server.storage.transaction import Transaction, key, keyed

_FIND = (
    select(models.c.definition, receipts.c.sequence, schema.series.c.checksum, schema.series.c.data)
    .select_from(models)
    .outerjoin(receipts, keyed(receipts, "model_id", "kind", "name"))
    .outerjoin(
        schema.series,
        keyed(schema.series, "model_id") & (schema.series.c.name == bindparam("_series")),
    )
    .where(models.c.id == bindparam("_model_id"))
)


class ProducerState(NamedTuple):
    definition: str
    last_sequence: int
    series: SeriesState | None


def find(
    db: Transaction, model_id: str, kind: str, name: str, series_name: str
) -> ProducerState | None:
    """None if there is no such model. `kind` and `name` are those of the sender's receipt."""
    row = db.row(_FIND, key(model_id=model_id, kind=kind, name=name, series=series_name))
    if row is None:
        return None
    definition, sequence, checksum, data = row
    position = None if data is None else series.decode(model_id, checksum, data)
    return ProducerState(definition, sequence or 0, position)
