"""The `series` table: where each series of rows stands, for lags and for Score that learns."""

from sqlalchemy import bindparam, select
from xxhash import xxh3_64_digest

from streampca._core.preprocessing import SeriesState
from streampca_server.storage import codec
from streampca_server.storage.records import damaged
from streampca_server.storage.schema import series
from streampca_server.storage.transaction import Transaction, key, keyed

_ONE = keyed(series, "model_id", "name")
_FIND = select(series.c.checksum, series.c.data).where(_ONE)
_UPDATE = series.update().where(_ONE)
_INSERT = series.insert()
_DELETE_ALL = series.delete().where(keyed(series, "model_id"))
_DELETE_EXPIRED = series.delete().where(series.c.expires_at < bindparam("_now"))


def find(db: Transaction, model_id: str, name: str) -> SeriesState | None:
    row = db.row(_FIND, key(model_id=model_id, name=name))
    return None if row is None else decode(model_id, *row)


def decode(model_id: str, checksum: bytes, data: bytes) -> SeriesState:
    if xxh3_64_digest(data) != checksum:
        raise damaged(model_id, "the last rows of a series are corrupt")
    record = codec.decode(data)
    return SeriesState(record["name"], record["history"], record["recent_alarms"])


def put(db: Transaction, model_id: str, state: SeriesState, expires_at: float) -> None:
    name, history, alarms = state
    data = b"".join(codec.encode({"name": name, "history": history, "recent_alarms": alarms}))
    identity = {"model_id": model_id, "name": name}
    values = {"expires_at": expires_at, "checksum": xxh3_64_digest(data), "data": data}
    if not db.run(_UPDATE, key(**identity) | values):
        db.run(_INSERT, identity | values)


def delete_all(db: Transaction, model_id: str) -> None:
    db.run(_DELETE_ALL, key(model_id=model_id))


def delete_expired(db: Transaction, now: float) -> None:
    db.run(_DELETE_EXPIRED, key(now=now))
