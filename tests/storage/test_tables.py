"""What the layers above rely on, from SQLite and PostgreSQL alike."""

from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streampca import DataLossError, NotFoundError
from streampca._core.preprocessing import SeriesState
from streampca_server.storage import models, receipts, records, schema, series, served
from streampca_server.storage.database import open_database
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.records import RecordKind
from tests.support.racing import race

IDS = ["A", "Z", "a", "a b", "a%", "a'; DROP TABLE models; --", "a_", "ab", "a\\", "é", "😀"]


def test_ids_stay_text_and_sort_by_code_point(database):
    with database.writing(IDS) as db:
        for model_id in IDS:
            models.create(db, model_id, "", 0.0)

    def page(after="", prefix="", size=100):
        return [
            row.id for row in database.quick_read(lambda db: models.page(db, after, prefix, size))
        ]

    assert page() == sorted(IDS)
    assert page(after="Z", size=2) == ["a", "a b"]
    for prefix in IDS:
        assert page(prefix=prefix) == sorted(each for each in IDS if each.startswith(prefix))


def test_large_counts_and_times_come_back_unchanged(database):
    values = {"revision": 2**62 + 1, "n_samples": 2**53 - 1, "updated_at": 1.8e9 + 2**-22}
    with database.writing(["m"]) as db:
        row = models.create(db, "m", "", 0.0)
        for _ in range(10):  # The driver prepares a statement that repeats, for the types it saw.
            models.update(db, row, revision=1, n_samples=1, updated_at=1.0)
        models.update(db, row, **values)
    assert database.quick_read(lambda db: models.get(db, "m")) == row._replace(**values)


@pytest.mark.parametrize("size", [0, 3, 400_000], ids=["empty", "small", "in parts"])
def test_a_record_comes_back_bit_for_bit_or_is_data_loss(database, size):
    values = np.random.default_rng(0).normal(size=size)
    with database.writing(["m"]) as db:
        records.put(db, "m", RecordKind.UPDATE, 7, {"values": values})
    with database.writing(["m"]) as db:
        assert_array_equal(records.find(db, "m", RecordKind.UPDATE, 7)["values"], values)
        db.run(schema.records.update(), {"checksum": bytes(8)})
    with pytest.raises(DataLossError):
        database.quick_read(lambda db: records.find(db, "m", RecordKind.UPDATE, 7))


def test_a_delete_spares_other_models_and_keeps_the_last_revision(database):
    with database.writing(["m", "n"]) as db:
        for model_id in "mn":
            models.update(db, models.create(db, model_id, "", 0.0), revision=5)
            records.put(db, model_id, RecordKind.SNAPSHOT, 5, {})
            served.add(db, model_id, 5, fitted=True)
            served.add_tag(db, model_id, "t", 5)
        models.delete(db, "m")
        assert models.create(db, "m", "", 0.0).revision == 5
        for model_id, kept in ("m", []), ("n", [5]):
            assert list(records.revisions(db, model_id, RecordKind.SNAPSHOT)) == kept
            assert served.fitted_revisions(db, model_id) == kept
            assert list(served.tags_of(db, model_id).values()) == kept


def test_receipts_and_series_expire_by_their_last_write(database):
    with database.writing(None) as db:
        for name, sequence, expires_at in ("old", 1, 10.0), ("new", 1, 10.0), ("new", 2, 30.0):
            receipts.put(db, "m", "producer", name, Receipt(sequence, 0, 0), expires_at)
            series.put(
                db, "m", SeriesState(name, np.full((1, 1), sequence * 1.0), np.ones(1)), expires_at
            )
        receipts.delete_expired(db, 20.0)
        series.delete_expired(db, 20.0)
        assert receipts.find(db, "m", "producer", "old") is series.find(db, "m", "old") is None
        assert receipts.find(db, "m", "producer", "new").sequence == 2
        assert series.find(db, "m", "new").history == 2


@pytest.mark.parametrize("how", ["quick_read", "reading"])
def test_a_read_sees_one_instant(database, how):
    def advance_between_two_looks(db):
        before = models.get(db, "m").revision
        with database.writing(["m"]) as other:
            models.update(other, models.get(other, "m"), revision=before + 1)
        return models.get(db, "m").revision - before

    with database.writing(["m"]) as db:
        models.create(db, "m", "", 0.0)
    if how == "quick_read":
        assert database.quick_read(advance_between_two_looks) == 0
    else:
        with database.reading() as db:
            assert advance_between_two_looks(db) == 0


def test_writers_of_the_same_models_take_turns_and_never_deadlock(database):
    with database.writing(None) as db:
        models.create(db, "m", "", 0.0)

    def count(model_ids):
        for _ in range(25):
            with database.writing(model_ids) as db:
                row = models.get(db, "m")
                models.update(db, row, revision=row.revision + 1)

    race(count, [["m"], ["m", "n"], ["n", "m"], None])
    assert database.quick_read(lambda db: models.get(db, "m")).revision == 100


def test_servers_that_start_together_make_one_store(store):
    with pytest.raises(NotFoundError):
        open_database(store, create=False)

    def start(model_id):
        with closing(open_database(store)) as database, database.writing([model_id]) as db:
            models.create(db, model_id, "", 0.0)

    race(start, "abcdef")
    with closing(open_database(store, create=False)) as database, database.reading() as db:
        assert len(models.page(db, "", "", 100)) == 6
        assert db.column(schema.store_format.select(), {}) == [schema.FORMAT_VERSION]
