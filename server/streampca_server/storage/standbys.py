"""Trusting only what PostgreSQL's synchronous standbys have.

A commit is hidden while it waits for them. But if the primary restarts, or the wait is cancelled,
the commit becomes visible though a promotion would lose it. Standbys receive the WAL in order, so
waiting for one more commit covers all that came before.
"""

import psycopg
from psycopg.errors import Diagnostic

# The first half of an advisory lock's key.
_SESSION_LOCKS = 0x70636132
# A commit waits only if its transaction wrote to the WAL. This row lock does, and blocks nobody.
_WRITE_TO_WAL_IF = """
    SELECT FROM store_format WHERE current_setting('synchronous_standby_names') <> '' AND {}
    FOR KEY SHARE
"""
_COMMIT_AND_WAIT = _WRITE_TO_WAL_IF.format("txid_current_if_assigned() IS NULL") + "; COMMIT"


def commit(cursor: psycopg.Cursor) -> None:
    """Waits for the standbys even if the transaction only read, as a repeated write does."""
    has_just_written = cursor.rowcount > 0 and cursor.description is None
    _execute(cursor, "COMMIT" if has_just_written else _COMMIT_AND_WAIT)


def catch_up(cursor: psycopg.Cursor, token: int) -> None:
    """Wait until the standbys have all that this new session can see.

    Sessions that have done so share a lock on `token`. A restart frees it, so while it is held
    there is no need to wait, and reads go on when a standby is away.
    """
    held = f"locktype = 'advisory' AND classid = {_SESSION_LOCKS} AND objid = {token}"
    _execute(cursor, _WRITE_TO_WAL_IF.format(f"NOT EXISTS (SELECT FROM pg_locks WHERE {held})"))
    _execute(cursor, f"SELECT pg_advisory_lock_shared({_SESSION_LOCKS}, {token})")


def _execute(cursor: psycopg.Cursor, statement: str) -> None:
    """PostgreSQL reports a cancelled wait as a success, with a warning in its own language."""
    connection, sources = cursor.connection, []

    def note(notice: Diagnostic) -> None:
        sources.append(notice.source_function)

    connection.add_notice_handler(note)
    try:
        cursor.execute(statement.encode(), prepare=False, binary=False)
    finally:
        connection.remove_notice_handler(note)
    if "SyncRepWaitForLSN" in sources:
        connection.close()
        raise psycopg.OperationalError("the wait for a synchronous standby was cancelled")
