"""Group commit: writes share a transaction, but not each other's failures."""

import asyncio
import sqlite3
import threading
from contextlib import closing, suppress

import psycopg
import pytest
from sqlalchemy import text

from streampca import NotFoundError, ResourceExhaustedError, UnavailableError
from streampca_server.storage import models
from streampca_server.storage.database import open_database
from streampca_server.storage.store import Store


def creating(model_id, then=lambda db: None):
    def body(db):
        models.create(db, model_id, "", 0.0)
        then(db)
        return model_id

    return body


def stored_ids(db):
    return [row.id for row in models.page(db, "", "", 100)]


def commit_as_a_group(location, *bodies):
    """Each write's outcome, and the IDs stored afterwards."""
    entered, proceed = threading.Event(), threading.Event()

    async def run():
        with closing(Store(open_database(location))) as store:
            # The writes gather while this one holds the writer.
            first = asyncio.create_task(
                store.write("", lambda db: (entered.set(), proceed.wait(30)))
            )
            await asyncio.to_thread(entered.wait, 30)
            group = asyncio.gather(
                *(store.write("", body) for body in bodies), return_exceptions=True
            )
            await asyncio.sleep(0.05)
            proceed.set()
            await first
            return await group, await store.read(stored_ids)

    return asyncio.run(run())


def fill_the_disk(db):
    with suppress(sqlite3.OperationalError):  # Only PostgreSQL knows this statement.
        db.run(text("DO $$ BEGIN RAISE disk_full; END $$"), {})
    db.run(text("PRAGMA max_page_count = 100"), {})
    db.run(text("UPDATE models SET definition = zeroblob(10000000)"), {})


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda db: models.get(db, "absent"), NotFoundError),
        (lambda db: 1 / 0, ZeroDivisionError),
        (creating("a"), (sqlite3.IntegrityError, psycopg.IntegrityError)),
        (fill_the_disk, ResourceExhaustedError),
    ],
    ids=["refusal", "bug", "constraint", "full disk"],
)
def test_promise_4_whole_a_failed_write_leaves_no_trace_in_its_group(store, fault, error):
    bodies = creating("a"), creating("b", then=fault), creating("c")
    (first, failure, last), stored = commit_as_a_group(store, *bodies)
    assert isinstance(failure, error)
    assert [first, last] == stored == ["a", "c"]


def test_a_store_with_no_room_fails_its_check_until_a_write_commits(store):
    async def run():
        with closing(Store(open_database(store))) as opened:
            await opened.check()
            with pytest.raises(ResourceExhaustedError):
                await opened.write("a", creating("a", then=fill_the_disk))
            with pytest.raises(UnavailableError, match="disk is full"):
                await opened.check()
            await opened.write("a", creating("a"))
            await opened.check()

    asyncio.run(run())


def test_promise_2_durable_commits_are_synced_and_unseen_until_then(store, store_kind):
    question, synced = {
        "sqlite": ("PRAGMA synchronous", 2),
        "postgres": ("SHOW synchronous_commit", "on"),
    }[store_kind]

    def observe(db):
        with closing(open_database(store)) as second, second.reading() as other:
            elsewhere = stored_ids(other)
        return stored_ids(db), elsewhere, db.row(text(question), {})[0]

    (_, seen), _ = commit_as_a_group(store, creating("a"), observe)
    assert seen == (["a"], [], synced)
