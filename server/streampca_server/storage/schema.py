"""The tables. A change to them, or to the records in them, needs a new FORMAT_VERSION."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from streampca._core.errors import FailedPreconditionError

FORMAT_VERSION = 1

# Names sort by code point in both databases, whatever PostgreSQL's locale.
_NAME = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

store_format = Table("store_format", metadata, Column("version", Integer, nullable=False))

models = Table(
    "models",
    metadata,
    Column("id", _NAME, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("n_samples", BigInteger, nullable=False),
    # The revision that created or last replaced the model.
    Column("origin", BigInteger, nullable=False),
    # The state is the checkpoint at this revision, merged with every later update.
    Column("checkpoint", BigInteger, nullable=False),
    Column("log_cost", BigInteger, nullable=False),
    # The lowest and highest revisions ever served, 0 if none, and the size of all served so far.
    Column("first_served", BigInteger, nullable=False),
    Column("last_served", BigInteger, nullable=False),
    Column("served_bytes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("definition", Text, nullable=False),
)

# The last revision of each deleted model, so that its numbers are never used again.
retired = Table(
    "retired",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

records = Table(
    "records",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("kind", _NAME, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("checksum", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

served = Table(
    "served",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("fitted", Boolean, nullable=False),
    # The model's served_bytes, and the time, when a newer revision was served or a tag let go.
    # Both are null while the revision must stay.
    Column("released_bytes", BigInteger),
    Column("released_at", Double),
    Index("served_by_bytes", "model_id", "released_bytes"),
    sqlite_with_rowid=False,
)

tags = Table(
    "tags",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("name", _NAME, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

series = Table(
    "series",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("name", _NAME, primary_key=True),
    Column("expires_at", Double, nullable=False),
    Column("checksum", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

receipts = Table(
    "receipts",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("kind", _NAME, primary_key=True),
    Column("name", _NAME, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("n_samples", BigInteger, nullable=False),
    Column("expires_at", Double, nullable=False),
    sqlite_with_rowid=False,
)


def check_format(store: str, version: int | None) -> None:
    if version != FORMAT_VERSION:
        raise FailedPreconditionError(
            f"the store {store} has format {version}, and this streampca reads format "
            f"{FORMAT_VERSION}; open it with the release that wrote it, or a later one",
            "STORE_FORMAT",
        )
