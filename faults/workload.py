"""The writers and readers of a campaign, each a thread with a client of its own."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self, TypeVar, get_args

import grpc
import numpy as np

import streampca
from faults.history import Array, History, Read, View, Write
from streampca.v1 import pca_pb2 as pb
from streampca.v1.pca_pb2_grpc import PcaServiceStub
from streampca.wire.status import decode_error

T = TypeVar("T")
Send = Callable[[int, Array], Write]
# One only ever grows. The other is now and then replaced by a Fit.
GROWING, REFITTED = "growing", "refitted"
# Well apart, so that the components are well determined.
_SPREADS = np.array([8, 4, 2, 1, 0.5, 0.25])
_FIT_ROWS = 200
# So many rows take several messages, which must all use one revision.
_LONG_PROBE = 50_000
_PATIENCE_SECONDS = 90
_PAUSE_SECONDS = 0.02
# What a caller may be told while something is broken.
_PASSING = {"UNREACHABLE", "STORE_UNAVAILABLE", "STORE_FULL", "SHUTTING_DOWN"}


class StuckError(Exception):
    """A caller failed for good, or got nowhere although nothing was broken."""


class Workload:
    def __init__(self, addresses: Sequence[str], seed: int) -> None:
        self.history = History()
        self._addresses = addresses
        self._seeds = np.random.SeedSequence(seed)
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._failures: list[str] = []
        roles = [
            partial(self._write, self._by_request, GROWING),
            partial(self._write, self._by_sequence, GROWING),
            partial(self._write, self._by_stream, GROWING),
            partial(self._write, self._by_request, REFITTED),
            partial(self._write, self._by_fit, REFITTED, pause=10 * _PAUSE_SECONDS),
            *[self._read] * 3,
        ]
        self._rounds = [0] * len(roles)
        self._threads = [
            threading.Thread(target=self._play, args=(number, role, self._rng()), daemon=True)
            for number, role in enumerate(roles)
        ]

    def __enter__(self) -> Self:
        with streampca.Client(self._addresses) as pca:
            for model_id in (GROWING, REFITTED):
                first = self._by_fit(pca, model_id)(0, _rows(self._rng(), _FIT_ROWS))
                self.history.writes.append(first)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._abandoned.set()

    def await_progress(self) -> None:
        """Return once every caller has finished another call."""
        before = list(self._rounds)
        self._await(lambda: all(map(int.__gt__, self._rounds, before)))

    def finish(self) -> None:
        """Let every batch be acknowledged."""
        self._stopping.set()
        self._await(lambda: not any(thread.is_alive() for thread in self._threads))

    def read_everything(self) -> None:
        rng = self._rng()
        for address, model_id, view in itertools.product(
            self._addresses, (GROWING, REFITTED), get_args(View)
        ):
            with streampca.Client(address) as pca:
                self._persist(partial(self._look, pca, model_id, view, rng))

    def _await(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (self._failures or condition()):
            if time.monotonic() > deadline:
                raise StuckError(
                    f"no progress in {_PATIENCE_SECONDS} s: {self.history.errors[-3:]}"
                )
            time.sleep(0.01)
        if self._failures:
            raise StuckError(self._failures[0])

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seeds.spawn(1)[0])

    def _play(self, number: int, role: Callable[..., None], rng: np.random.Generator) -> None:
        def goes_on() -> bool:
            self._rounds[number] += 1
            return not self._stopping.is_set()

        try:
            with streampca.Client(self._addresses, retry_for=0.2) as pca:
                role(pca, rng, goes_on)
        except Exception as error:
            self._failures.append(f"{error!r} {getattr(error, 'reason', '')}")

    def _persist(self, call: Callable[[], T]) -> T:
        while True:
            try:
                return call()
            except streampca.Error as error:
                self.history.errors.append(error.reason)
                if error.reason not in _PASSING or self._abandoned.wait(2 * _PAUSE_SECONDS):
                    raise

    def _write(
        self,
        opener: Callable[[streampca.Client, str], Send],
        model_id: str,
        pca: streampca.Client,
        rng: np.random.Generator,
        goes_on: Callable[[], bool],
        pause: float = _PAUSE_SECONDS,
    ) -> None:
        send = self._persist(partial(opener, pca, model_id))
        for number in itertools.takewhile(lambda _: goes_on(), itertools.count(1)):
            # Small batches travel and are stored as rows, and large ones as moments.
            is_large = opener == self._by_fit or rng.random() < 0.1
            rows = _rows(rng, _FIT_ROWS if is_large else int(rng.integers(1, 6)))
            self.history.writes.append(self._persist(partial(send, number, rows)))
            time.sleep(rng.uniform(0, 2 * pause))

    @staticmethod
    def _by_request(pca: streampca.Client, model_id: str) -> Send:
        return lambda n, rows: _written(rows, pca.partial_fit(model_id, rows, request_id=f"r{n}"))

    @staticmethod
    def _by_sequence(pca: streampca.Client, model_id: str) -> Send:
        return lambda n, rows: _written(
            rows, pca.partial_fit(model_id, rows, producer_id="p", sequence=n)
        )

    @staticmethod
    def _by_fit(pca: streampca.Client, model_id: str) -> Send:
        return lambda n, rows: _written(
            rows, pca.fit(model_id, rows, replace=True, request_id=f"f{n}")
        )

    @staticmethod
    def _by_stream(pca: streampca.Client, model_id: str) -> Send:
        stream, taken = pca.stream(model_id, retry_for=0.2), 0

        def send(number: int, rows: Array) -> Write:
            nonlocal taken
            # A stream keeps the rows that it has taken, so a retry only flushes.
            if taken < number:
                stream.send(rows)
                taken = number
            stream.flush()
            assert stream.acknowledgement is not None
            return _written(rows, stream.acknowledgement)

        return send

    def _read(
        self, pca: streampca.Client, rng: np.random.Generator, goes_on: Callable[[], bool]
    ) -> None:
        while goes_on():
            model_id, view = (GROWING, REFITTED)[rng.integers(2)], get_args(View)[rng.integers(3)]
            self._persist(partial(self._look, pca, model_id, view, rng))
            time.sleep(rng.uniform(0, 4 * _PAUSE_SECONDS))

    def _look(
        self, pca: streampca.Client, model_id: str, view: View, rng: np.random.Generator
    ) -> None:
        began, probe = time.monotonic(), None
        values: tuple[Array, ...]
        if view == "model":
            model = pca.get_model(model_id)
            revision = model.revision
            values = model.mean, model.explained_variance, model.components
        elif view == "scores":
            rows = _rows(rng, _LONG_PROBE if rng.random() < 0.1 else 10)
            scores, some = pca.transform(model_id, rows), slice(None, None, len(rows) // 10)
            revision, values, probe = scores.revision, (np.array(scores[some]),), rows[some].copy()
        else:
            revision, values = _covariance(
                self._addresses[rng.integers(len(self._addresses))], model_id
            )
        read = Read(model_id, view, revision, values, began, time.monotonic(), probe)
        self.history.reads.append(read)


def _covariance(address: str, model_id: str) -> tuple[int, tuple[Array]]:
    """By plain gRPC, since the SDK gives the matrix without its revision."""
    with grpc.insecure_channel(address) as channel:
        request = pb.GetCovarianceRequest(model_id=model_id)
        try:
            (reply,) = PcaServiceStub(channel).GetCovariance(request, timeout=_PATIENCE_SECONDS)
        except grpc.RpcError as failure:
            raise decode_error(failure, address) from None
    return reply.revision, (np.reshape(reply.rows.values[:], (reply.rows.rows, -1)),)


def _rows(rng: np.random.Generator, count: int) -> Array:
    return rng.normal(1, _SPREADS, (count, len(_SPREADS)))


def _written(rows: Array, done: streampca.Model | streampca.Acknowledgement) -> Write:
    is_fit = isinstance(done, streampca.Model)
    return Write(done.id, rows, done.revision, done.n_samples, time.monotonic(), is_fit)
