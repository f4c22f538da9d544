"""Damage is DATA_LOSS for the models that it touches, and the others go on."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import streampca
from faults import corruption
from streampca_server.admin import backup, restore
from streampca_server.storage import models, receipts, records
from streampca_server.storage.database import open_database
from streampca_server.storage.receipts import Receipt
from streampca_server.storage.records import RecordKind
from tests.storage import sample
from tests.storage.test_migration import execute
from tests.support.data import B


def test_a_flipped_bit_in_a_value_or_a_key_is_never_a_wrong_answer():
    columns = "models.definition", "models.id", "tags.revision", "receipts.name", "series.name"
    verdict = corruption.run("sqlite", 0, 0, None, columns)
    assert verdict.violations == []
    assert verdict.counts["models named by a backup"] == len(columns)


def test_damaged_models_leave_the_list_and_can_be_deleted(start_server, store, tmp_path):
    with streampca.Client(start_server(store=store).address) as pca:
        for model_id in "abcde":
            pca.fit(model_id, B)
            pca.tag(model_id, "approved")
        execute(
            store,
            "UPDATE models SET revision = 0 WHERE id = 'a'",
            "UPDATE receipts SET sequence = 3 WHERE model_id = 'a'",
            "DELETE FROM models WHERE id = 'b'",
            "DELETE FROM tags WHERE model_id = 'c'",
        )
        assert [info.id for info in pca.list_models()] == ["d", "e"]
        for model_id in "abc":
            with pytest.raises(streampca.DataLossError, match=f"'{model_id}'"):
                pca.get_model(model_id, tag="approved")
            pca.delete_model(model_id)
            assert pca.fit(model_id, B).revision > 1
    assert "5 models" in backup(store, tmp_path / "backup")


def test_a_damaged_time_does_not_expire_a_receipt(store, database):
    with database.writing(None) as db:
        receipts.put(db, "m", "producer", "p", Receipt(1, 1, 1), 30.0)
    execute(store, "UPDATE receipts SET expires_at = 15")
    with database.writing(None) as db:
        receipts.delete_expired(db, 20.0)
    with pytest.raises(streampca.DataLossError):
        database.quick_read(lambda db: receipts.find(db, "m", "producer", "p"))


def zero_page_of(store, name):
    with closing(sqlite3.connect(store / "streampca.db")) as db:
        ((page,),) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [name])
    with (store / "streampca.db").open("r+b") as file:
        file.seek((page - 1) * 16384)
        file.write(bytes(16384))


@pytest.fixture
def stopped(tmp_path):
    restore(str(tmp_path / "store"), shutil.copytree(sample.KEPT / "format-1", tmp_path / "kept"))
    return tmp_path / "store"


@pytest.mark.parametrize(
    ("name", "report"),
    [
        ("store_format", "backed up 6 models"),
        ("manifest", "backed up 6 models"),
        ("sqlite_autoindex_records_1", "backed up 6 models"),
        ("tags", "backed up 6 models.*\n.*'streamed' lost rows of: tags$"),
        ("receipts", "(?s)backed up 6 models.*'produced' lost rows of: receipts"),
        ("served", "(?s)backed up 6 models.*'fitted' lost rows of: served"),
        ("models", "(?s)backed up 0 models.*left out: model 'wide'"),
    ],
)
def test_a_backup_saves_what_a_lost_page_does_not_touch(stopped, tmp_path, name, report):
    zero_page_of(stopped, name)
    try:
        said = backup(str(stopped), tmp_path / "backup")
    except streampca.DataLossError as error:
        said = str(error)
    assert re.match(report, said)


def test_a_server_starts_though_the_page_with_the_format_is_lost(stopped, start_server):
    zero_page_of(stopped, "store_format")
    with streampca.Client(start_server(store=stopped).address) as pca:
        assert pca.get_model("fitted").n_samples == 60


def test_a_file_that_is_cut_short_keeps_the_models_before_the_cut(stopped, tmp_path):
    with closing(open_database(str(stopped))) as database, database.writing(None) as db:
        models.create(db, "last", "", 0.0)
        records.put(db, "last", RecordKind.SNAPSHOT, 1, {"x": np.ones(100_000)})
    os.truncate(stopped / "streampca.db", (stopped / "streampca.db").stat().st_size - 100_000)
    with pytest.raises(streampca.DataLossError, match=r"6 models.*\n  left out: model 'last'"):
        backup(str(stopped), tmp_path / "backup")
