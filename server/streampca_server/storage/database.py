"""What the store needs of a database, and how a location names one."""

import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeVar

from streampca_server.storage.sqlite import Sqlite
from streampca_server.storage.transaction import Transaction

T = TypeVar("T")


class Database(Protocol):
    # Where it is, without any secret.
    name: str
    # Whether a small read is so quick and sure that it can run on the event loop.
    is_local: bool

    def quick_read(self, body: Callable[[Transaction], T]) -> T:
        """`body` on one consistent view, by the quickest way. It may be run twice."""

    def reading(self) -> AbstractContextManager[Transaction]:
        """One consistent view of what has been committed."""

    def writing(
        self, model_ids: Collection[str] | None, *, wait: bool = True
    ) -> AbstractContextManager[Transaction]:
        """The only writer of these models, or of all if None. It is synced when the block ends.

        Without `wait`, a database that locks each model raises LockedError after a moment.
        """

    def maintain(self, *, is_idle: bool = False) -> None:
        """Housekeeping that can wait until the callers of a write have their replies.

        An idle store only finishes erasing what has been deleted.
        """

    def close(self) -> None: ...


def is_url(location: str) -> bool:
    # A mistyped URL, or libpq's other notation, must not become a directory named after a password.
    return bool(re.search(r"://|^\s*postgres(ql)?:|(^|\s)(host|dbname|password)\s*=", location))


def open_database(location: str, *, create: bool = True) -> Database:
    """A directory, or a postgresql:// URL. Without `create` it is only read, and not migrated."""
    if not is_url(location):
        return Sqlite(Path(location).expanduser(), create=create)
    # Imported here because its driver is an extra.
    from streampca_server.storage.postgres import Postgres

    return Postgres(location, create=create)
