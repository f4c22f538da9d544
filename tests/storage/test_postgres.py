"""A PostgreSQL store that cannot be trusted is refused, and its password is never shown."""

import socket
import threading
import time
from contextlib import closing, suppress

import pytest
from sqlalchemy import text

from streampca import (
    DataLossError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from streampca_server.storage import models
from streampca_server.storage.database import open_database
from tests.app.launch import failed_start
from tests.rpc.raw import wait_until
from tests.support.postgres import Cluster

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'streampca' ORDER BY 1"


@pytest.fixture
def url(cluster):
    open_database(made := cluster.new_database()).close()
    return made


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        ("UPDATE streampca.store_format SET version = 99", "format 99"),
        ("DROP TABLE streampca.receipts", "lacks the tables receipts"),
        ("DROP TABLE streampca.store_format", "lacks the tables store_format"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_untouched(cluster, url, change, naming):
    cluster.execute(change, url)
    before = cluster.execute(TABLES, url)
    message = failed_start(url)
    assert naming in message
    assert cluster.password not in message
    assert cluster.execute(TABLES, url) == before


def test_a_table_lost_while_in_use_is_data_loss(cluster, url):
    with closing(open_database(url)) as database:
        cluster.execute("DROP TABLE streampca.models", url)
        with pytest.raises(DataLossError):
            database.quick_read(lambda db: models.find(db, "m"))


def test_only_one_call_waits_for_a_name_service_that_is_away(url, monkeypatch):
    askers = []

    def fail_slowly(*_, **__):
        askers.append(threading.current_thread())
        time.sleep(2.5)
        raise socket.gaierror(socket.EAI_AGAIN, "no answer")

    def answers():
        with suppress(UnavailableError), database.reading():
            return True

    named = url.replace("127.0.0.1", "localhost")
    # The one idle connection is kept busy, so each call needs a new one.
    with closing(open_database(named)) as database, database.reading():
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", fail_slowly)
            assert not any(answers() for _ in range(5))
        assert askers.count(threading.current_thread()) <= 1
        wait_until(answers)


def test_another_encoding_is_refused(cluster):
    with pytest.raises(FailedPreconditionError, match="LATIN1"):
        open_database(cluster.new_database("ENCODING LATIN1 TEMPLATE template0"))


def test_a_database_that_never_syncs_is_refused(has_postgres):
    with Cluster() as own:
        own.execute("ALTER SYSTEM SET fsync = off")
        own.execute("SELECT pg_reload_conf()")
        wait_until(lambda: own.execute("SHOW fsync") == [("off",)])
        with pytest.raises(FailedPreconditionError, match="fsync off"):
            open_database(own.url("postgres"))


@pytest.mark.parametrize(("given", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_wait_for_the_disk_whatever_the_default(url, given, used):
    lax = f"{url}?options=-csynchronous_commit%3D{given}"
    with closing(open_database(lax)) as database, database.writing(["m"]) as db:
        assert db.column(text("SHOW synchronous_commit"), {}) == [used]


def test_a_role_needs_only_a_schema_of_its_own(cluster):
    url = cluster.new_database()
    cluster.execute(f"CREATE ROLE modest LOGIN PASSWORD '{cluster.password}'")
    with pytest.raises(UnavailableError, match="permission denied"):
        open_database(modest := url.replace("owner:", "modest:"))
    cluster.execute("CREATE SCHEMA streampca AUTHORIZATION modest", url)
    open_database(modest).close()
    assert ("models",) in cluster.execute(TABLES, url)


@pytest.mark.parametrize(
    ("form", "error"),
    [
        ("postgresql://owner:SECRET@{address}/postgres", UnavailableError),
        ("postgresql://owner@{address}/postgres?password=SECRET", UnavailableError),
        ("postgresql://owner:x@SECRET@{address}/postgres", InvalidArgumentError),
        ("postgresql://owner:SECRET/x@{address}/postgres", InvalidArgumentError),
        ("postgresql://owner:SECRET%zz@{address}/postgres", InvalidArgumentError),
        ("postgresql://owner:SECRET@{address}/postgres?colour=red", InvalidArgumentError),
        ("postgresql+psycopg://owner:SECRET@{address}/postgres", InvalidArgumentError),
        ("postgresql:/owner:SECRET@{address}", InvalidArgumentError),
        ("host={address} user=owner password=SECRET", InvalidArgumentError),
    ],
)
def test_a_refusal_never_shows_the_password(cluster, tmp_path, monkeypatch, form, error):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Error) as refusal:
        open_database(form.format(address=cluster.address))
    assert type(refusal.value) is error
    assert "SECRET" not in str(refusal.value)
    assert not list(tmp_path.iterdir())
