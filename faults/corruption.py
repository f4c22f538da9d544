"""Damage a stopped store, and check that each answer is then right or DATA_LOSS.

The right answers are those of an undamaged copy. A backup of the damaged store must have, and
answer rightly for, every model that it does not name.
"""

import random
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sqlalchemy import Column, text

import streampca
from faults import flawed
from faults.history import CannotRunError, Verdict
from streampca_server.admin import backup
from streampca_server.storage import schema
from streampca_server.storage.database import open_database
from tests.support.postgres import Cluster, programs
from tests.support.servers import Server

Answers = dict[tuple[str, str], Any]

_ROWS = np.random.default_rng(0).normal(size=(60, 3))
_LOST = "DATA_LOSS"
_TABLES = [table for table in schema.metadata.sorted_tables if table is not schema.store_format]
# A model for each stored column, in which a bit of that column is flipped.
_VICTIMS = {f"{c.table.name}.{c.name}": c for table in _TABLES for c in table.c}
_BYSTANDERS = [f"bystander-{number}" for number in range(3)]
# PostgreSQL's, and half of one of SQLite's.
_PAGE_BYTES = 8192


def run(
    store_kind: str,
    n_pages: int,
    seed: int,
    flaw: str | None,
    columns: Collection[str] = tuple(_VICTIMS),
) -> Verdict:
    """Flips a bit in all these columns at once, and then damages `n_pages` pages, one at a time."""
    verdict, rng = Verdict(), random.Random(seed)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="streampca-faults-")))
        if store_kind == "postgres" and programs() is None:
            raise CannotRunError("PostgreSQL is not installed")
        cluster = stack.enter_context(Cluster()) if store_kind == "postgres" else None
        trials = _Trials(scratch, cluster, flaw, verdict)

        store = trials.filled([*columns, *_BYSTANDERS])
        for model_id in columns:
            _flip_value(store, model_id, _VICTIMS[model_id], rng)
        verdict.counts["values with a flipped bit"] = len(columns)
        trials.judge(store, "flipped values", _BYSTANDERS)

        if n_pages:
            trials.filled(_BYSTANDERS)
        for _ in range(n_pages):
            store = trials.copy()
            trials.judge(store, _damage_page(store, cluster, rng), ())
            verdict.counts["pages damaged"] += 1
    return verdict


class _Trials:
    def __init__(
        self, scratch: Path, cluster: Cluster | None, flaw: str | None, verdict: Verdict
    ) -> None:
        self._scratch, self._cluster, self._verdict = scratch, cluster, verdict
        self._command, self._count = flawed.command(flaw), 0

    def filled(self, model_ids: list[str]) -> str:
        """Make a new original with these models, and return a copy of it."""
        self._model_ids = model_ids
        self._original = self._cluster.new_database() if self._cluster else str(self._new_path())
        with self._client(self._original) as pca:
            for number, model_id in enumerate(model_ids):
                _fill(pca, model_id, _ROWS * (number + 1))
        self._right = self._answers(self.copy())
        return self.copy()

    def copy(self) -> str:
        if self._cluster:
            # Copied as files, so that none of its pages is in PostgreSQL's cache.
            name = self._original.rpartition("/")[2]
            return self._cluster.new_database(f"TEMPLATE {name} STRATEGY FILE_COPY")
        return str(shutil.copytree(self._original, self._new_path()))

    def judge(self, store: str, damage: str, spared: Collection[str]) -> None:
        report, saved = "", self._new_path()
        try:
            backup(store, saved)
        except streampca.DataLossError as error:
            report = str(error)
        except Exception as error:
            self._verdict.violations.append(f"no backup: {error!r}, after {damage}")
            return
        named = {model_id for model_id in self._model_ids if repr(model_id) in report}
        self._verdict.counts["models named by a backup"] += len(named)
        self._verdict.violations += [f"not saved: {each}" for each in named.intersection(spared)]
        for (model_id, question), answer in self._answers(str(saved)).items():
            if model_id not in named and answer != self._right[model_id, question]:
                self._verdict.violations.append(f"not saved: {model_id}'s {question}, {damage}")

        for (model_id, question), answer in self._answers(store).items():
            where = f"{model_id}'s {question} is {answer!r:.100}, after {damage}"
            if answer == self._right[model_id, question]:
                self._verdict.counts["right answers"] += 1
            elif answer != _LOST:
                self._verdict.violations.append(f"wrong answer: {where}")
            elif model_id in spared:
                self._verdict.violations.append(f"healthy model refused: {where}")
            else:
                self._verdict.counts["answers of DATA_LOSS"] += 1

    def _answers(self, store: str) -> Answers:
        answers: Answers = {}
        with self._client(store) as pca:
            for model_id in self._model_ids:
                for question, ask in _questions(pca, model_id).items():
                    try:
                        answers[model_id, question] = ask()
                    except streampca.DataLossError:
                        answers[model_id, question] = _LOST
                    except streampca.Error as error:
                        answers[model_id, question] = error.reason
        return answers

    @contextmanager
    def _client(self, store: str) -> Iterator[streampca.Client]:
        server = Server(self._new_path(), store=store, command=self._command)
        try:
            with streampca.Client(server.address) as pca:
                yield pca
        finally:
            server.stop()

    def _new_path(self) -> Path:
        self._count += 1
        return self._scratch / str(self._count)


def _fill(pca: streampca.Client, model_id: str, rows: Any) -> None:
    """Give the model a row in every table, and a value in every column."""
    pca.fit(_deleted(model_id), rows)
    pca.delete_model(_deleted(model_id))
    pca.fit(model_id, rows[:20], lags=1, n_components=2)
    for start in (20, 25):
        pca.partial_fit(model_id, rows[start : start + 5], request_id=f"from-{start}")
        pca.get_model(model_id)
    pca.tag(model_id, "approved")
    pca.partial_fit(model_id, rows[30:40], producer_id="sensor", sequence=1)


def _questions(pca: streampca.Client, model_id: str) -> dict[str, Callable[[], Any]]:
    def variances(**choice: Any) -> Any:
        model = pca.get_model(model_id, **choice)
        return model.n_samples, [f"{each:.9g}" for each in model.explained_variance]

    def repeat() -> Any:
        for start in (20, 25):
            pca.partial_fit(model_id, _ROWS[:5], request_id=f"from-{start}")
        return variances()

    def go_on() -> Any:
        pca.partial_fit(model_id, _ROWS[40:])
        return variances()

    return {
        "description": lambda: repr(pca.get_model_info(model_id)),
        "latest revision": variances,
        "first revision": lambda: variances(revision=1),
        "second revision": lambda: variances(revision=2),
        "tag": lambda: variances(tag="approved"),
        "tagged covariance": lambda: pca.get_covariance(model_id, tag="approved").round(6).tolist(),
        "last sequence": lambda: pca.get_last_sequence(model_id, "sensor"),
        "repeated writes": repeat,
        "next write": go_on,
        "fresh number": lambda: pca.fit(_deleted(model_id), _ROWS).revision > 1,
    }


def _deleted(model_id: str) -> str:
    return f"deleted {model_id}"


def _flip_value(store: str, model_id: str, column: Column[Any], rng: random.Random) -> None:
    table, keys = column.table, [key.name for key in column.table.primary_key]
    owner = "id" if table is schema.models else "model_id"
    with closing(open_database(store)) as database, database.writing(None) as db:
        query = f"""SELECT {column.name}, {", ".join(keys)} FROM {table.name}
            WHERE {owner} = :_owner AND {column.name} IS NOT NULL ORDER BY {", ".join(keys)}"""
        rows = db.rows(
            text(query), {"_owner": _deleted(model_id) if table is schema.tombstones else model_id}
        )
        value, *row_key = rng.choice(rows)
        where = " AND ".join(f"{name} = :_{name}" for name in keys)
        db.run(
            text(f"UPDATE {table.name} SET {column.name} = :_new WHERE {where}"),
            {f"_{name}": part for name, part in zip(keys, row_key, strict=True)}
            | {"_new": _flipped(value, rng, is_key=column.primary_key)},
        )


def _flipped(value: Any, rng: random.Random, *, is_key: bool = False) -> Any:
    match value:
        case int():
            # The database would refuse a key that another row has.
            return value ^ (16 if is_key else 1)
        case float():
            return value / 16  # For a time, that is one bit of the exponent.
        case str() if is_key:
            return chr(ord(value[0]) ^ 16) + value[1:] if value else "?"
        case str():
            at = rng.choice([at for at, letter in enumerate(value) if letter.isdigit()])
            return value[:at] + chr(ord(value[at]) ^ 1) + value[at + 1 :]
    data = bytearray(value)
    data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return bytes(data)


def _damage_page(store: str, cluster: Cluster | None, rng: random.Random) -> str:
    if cluster:
        # PostgreSQL takes a page of zeros for an empty one, and refuses a garbled one.
        relations = """SELECT relname, current_setting('data_directory') || '/' ||
            pg_relation_filepath(oid) FROM pg_class WHERE relname != 'store_format'
            AND relnamespace = 'streampca'::regnamespace ORDER BY 1"""
        name, location = rng.choice(cluster.execute(relations, store))
        path = Path(location)
        start = rng.randrange(0, path.stat().st_size, _PAGE_BYTES)
        how = rng.choice(["zeroed", "garbled"])
    else:
        path = Path(store, "streampca.db")
        with closing(sqlite3.connect(path)) as db:
            roots = dict(db.execute("SELECT rootpage, name FROM sqlite_schema").fetchall())
        # Not the first page, which holds the schema, nor the format's number.
        pages = range(2, path.stat().st_size // (2 * _PAGE_BYTES) + 1)
        page = rng.choice([each for each in pages if roots.get(each) != "store_format"])
        name, start = roots.get(page, "a table"), (page - 1) * 2 * _PAGE_BYTES
        how = rng.choice(["zeroed", "garbled", "flipped", "flipped"])
    data = bytearray(path.read_bytes())
    if how == "flipped":
        used = [at for at in range(start, start + 2 * _PAGE_BYTES) if data[at]]
        start = rng.choice(used)
        data[start] ^= 1 << rng.randrange(8)
    else:
        noise = bytes(_PAGE_BYTES) if how == "zeroed" else rng.randbytes(_PAGE_BYTES)
        data[start : start + _PAGE_BYTES] = noise
    path.write_bytes(data)
    return f"{name} was {how} at byte {start}"
