"""streampca through its public SDK, with the default settings."""

import contextlib
import functools
import uuid
from collections.abc import Iterator

import numpy as np

import streampca
from benchmarks.data import Rows, batches
from benchmarks.jobs.inputs import call_input, held_as
from benchmarks.jobs.timing import Trial, once, repeated
from benchmarks.oracle import Decomposition


@functools.cache
def client(address: str) -> streampca.Client:
    """Return a client that stays connected between rounds."""
    return streampca.Client(address)


@contextlib.contextmanager
def scratch_model(address: str) -> Iterator[tuple[streampca.Client, str]]:
    """Yield the client, and a new ID that is deleted afterwards."""
    model_id = uuid.uuid4().hex
    yield client(address), model_id
    client(address).delete_model(model_id)


def read(model: streampca.Model) -> Decomposition:
    """Return the model in the oracle's form."""
    return Decomposition(model.n_samples, model.mean, model.explained_variance, model.components)


def fit(rows: Rows, *, address: str, k: float | None, frame: str | None = None) -> Trial:
    """Fit a new model."""
    held = held_as(rows, frame)
    with scratch_model(address) as (pca, model_id):
        return once(lambda: read(pca.fit(model_id, held, n_components=k)))


def stream(rows: Rows, *, address: str, k: int, batch: int, frame: str | None = None) -> Trial:
    """Stream into a new model, until the last row is acknowledged and the components are read."""
    parts = list(rows) if batch == 1 else [held_as(part, frame) for part in batches(rows, batch)]
    with scratch_model(address) as (pca, model_id):

        def work() -> Decomposition:
            with pca.stream(model_id, n_components=k) as sender:
                for part in parts:
                    sender.send(part)
            return read(pca.get_model(model_id))

        return once(work, len(rows))


def partial_fit(rows: Rows, *, address: str, k: int, batch: int, read_each: bool = False) -> Trial:
    """Add one batch with each call. With `read_each`, transform a row after every one."""
    parts = batches(rows, batch)
    with scratch_model(address) as (pca, model_id):

        def work() -> Decomposition:
            for part in parts:
                pca.partial_fit(model_id, part, n_components=k)
                if read_each:
                    pca.transform(model_id, rows[:1])
            return read(pca.get_model(model_id))

        return once(work, len(rows))


def call(
    rows: Rows,
    *,
    address: str,
    k: int,
    batch: int,
    method: str,
    callers: int = 1,
    frame: str | None = None,
) -> Trial:
    """Call `transform` or `inverse_transform` of a fitted model."""
    held = held_as(call_input(rows, method, k, batch), frame)
    with scratch_model(address) as (pca, model_id):
        pca.fit(model_id, held_as(rows, frame), n_components=k)
        bound = getattr(pca, method)
        trial = repeated(lambda: bound(model_id, held), callers)
    return Trial(trial.seconds, np.asarray(trial.answer))
