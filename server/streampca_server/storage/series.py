"""The `series` table: where each series of rows stands, for lags and for Score that learns."""

from sqlalchemy import bindparam

from streampca._core.preprocessing import SeriesState
from streampca_server.storage import codec
from streampca_server.storage.checked_table import Row, checked
from streampca_server.storage.schema import series
from streampca_server.storage.transaction import Transaction

_SERIES = checked(series)
_EXPIRED = _SERIES.select.where(series.c.kept_until < bindparam("_now"))


def find(db: Transaction, model_id: str, name: str) -> SeriesState | None:
    row = _SERIES.find(db, model_id, name)
    return None if row is None else from_row(row)


def from_row(row: Row) -> SeriesState:
    record = codec.decode(row[-1])
    return SeriesState(record["name"], record["history"], record["recent_alarms"])


def put(db: Transaction, model_id: str, state: SeriesState, expires_at: float) -> None:
    name, history, alarms = state
    data = b"".join(codec.encode({"name": name, "history": history, "recent_alarms": alarms}))
    _SERIES.put(db, (model_id, name, expires_at, data))


def delete_all(db: Transaction, model_id: str) -> None:
    _SERIES.delete(db, model_id)


def delete_expired(db: Transaction, now: float) -> None:
    _SERIES.delete_rows(db, _SERIES.sound_rows(db, _EXPIRED, now=now))
