"""The tables. A new one is created on opening, but a change to one needs a new FORMAT_VERSION.

A table that holds models' data begins with its key, which begins with the model's ID, and has a
`checksum`. It is read and written through a `CheckedTable`.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

FORMAT_VERSION = 2

# Names sort by code point in both databases, whatever PostgreSQL's locale.
_NAME = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

store_format = Table(
    "store_format",
    metadata,
    Column("version", Integer, nullable=False),
    # The names of the tables created so far, which tell a lost table from a new one.
    Column("tables", Text, nullable=False),
)

# A second copy of the other tables' keys, which tells a lost row from one that never existed.
manifest = Table(
    "manifest",
    metadata,
    Column("table_name", _NAME, primary_key=True),
    Column("model_id", _NAME, primary_key=True),
    Column("entry", _NAME, primary_key=True),
    sqlite_with_rowid=False,
)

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
    # In a store that is a copy, new revisions come after this number.
    Column("floor", BigInteger, nullable=False, default=0),
    Column("checksum", LargeBinary, nullable=False),
)

# The last revision of each deleted model, so that its numbers are never used again.
tombstones = Table(
    "tombstones",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("checksum", LargeBinary, nullable=False),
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
    # 0 or 1. A Boolean would come back as another type from each database.
    Column("fitted", Integer, nullable=False),
    # The model's served_bytes, and the time, when a newer revision was served or a tag let go.
    # Both are null while the revision must stay.
    Column("released_bytes", BigInteger),
    Column("released_at", Double),
    Column("checksum", LargeBinary, nullable=False),
    Index("served_by_bytes", "model_id", "released_bytes"),
    sqlite_with_rowid=False,
)

tags = Table(
    "tags",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("name", _NAME, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("checksum", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

series = Table(
    "series",
    metadata,
    Column("model_id", _NAME, primary_key=True),
    Column("name", _NAME, primary_key=True),
    Column("kept_until", Double, nullable=False),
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
    Column("checksum", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)
