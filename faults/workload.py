"""The writers and readers of a campaign, each a thread with a client of its own."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self, TypeVar, get_args

import numpy as np

import streampca
from faults import callers
from faults.callers import Caller, Send
from faults.history import History, View

T = TypeVar("T")
Role = Callable[[Caller, Iterator[int]], None]
# One only ever grows. The other is now and then replaced by a Fit.
_MODELS = _GROWING, _REFITTED = "growing", "refitted"
_VIEWS = list(itertools.product(_MODELS, get_args(View)))
_MANY_ROWS = 200
_PAUSE_SECONDS = 0.04
# What a caller may be told while something is broken.
_PASSING = {"UNREACHABLE", "STORE_UNAVAILABLE", "STORE_FULL"}


class StuckError(Exception):
    """A caller failed for good, or got nowhere although nothing was broken."""


class Workload:
    def __init__(self, addresses: Sequence[str], seed: int, patience_seconds: float = 90) -> None:
        self.history = History()
        self._addresses, self._patience = addresses, patience_seconds
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._failures: list[str] = []
        roles: list[Role] = [
            partial(self._write, callers.by_request, _GROWING),
            partial(self._write, callers.by_sequence, _GROWING),
            partial(self._write, callers.by_stream, _GROWING),
            partial(self._write, callers.by_pipeline, _GROWING),
            partial(self._write, callers.by_request, _REFITTED),
            partial(self._write, callers.by_fit, _REFITTED),
            *[self._read] * 3,
        ]
        self._rng, *rngs = np.random.default_rng(seed).spawn(1 + len(roles))
        self._rounds = [0] * len(roles)
        self._threads = [
            threading.Thread(target=self._play, args=(number, role, rngs[number]), daemon=True)
            for number, role in enumerate(roles)
        ]

    def __enter__(self) -> Self:
        with self._caller(self._addresses, self._rng) as caller:
            for model_id in _MODELS:
                self.history.writes += callers.by_fit(caller, model_id)(0, caller.rows(_MANY_ROWS))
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
        def read() -> None:
            for address in self._addresses:
                with self._caller([address], self._rng) as caller:
                    for model_id, view in _VIEWS:
                        self._look(caller, model_id, view)

        self._threads.append(threading.Thread(target=read, daemon=True))
        self._threads[-1].start()
        self.finish()

    def _await(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._patience
        while not (condition() or self._failures):
            if time.monotonic() > deadline:
                last = self.history.errors[-3:]
                raise StuckError(f"no progress in {self._patience} s; the last errors: {last}")
            time.sleep(0.01)
        if self._failures:
            raise StuckError(self._failures[0])

    @contextmanager
    def _caller(self, addresses: Sequence[str], rng: np.random.Generator) -> Iterator[Caller]:
        try:
            with streampca.Client(addresses, retry_for=callers.RETRY_SECONDS) as pca:
                yield Caller(pca, addresses, rng)
        except Exception as error:
            self._failures.append(f"{error!r} {getattr(error, 'reason', '')}")

    def _play(self, number: int, role: Role, rng: np.random.Generator) -> None:
        def rounds() -> Iterator[int]:
            while not self._stopping.is_set():
                yield self._rounds[number] + 1
                self._rounds[number] += 1
                time.sleep(rng.uniform(0, 2 * _PAUSE_SECONDS))

        with self._caller(self._addresses, rng) as caller:
            role(caller, rounds())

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
        way: Callable[[Caller, str], Send],
        model_id: str,
        caller: Caller,
        rounds: Iterator[int],
    ) -> None:
        send, is_fit = self._persist(partial(way, caller, model_id)), way is callers.by_fit
        for number in rounds:
            is_large = is_fit or caller.rng.random() < 0.1
            rows = caller.rows(_MANY_ROWS if is_large else int(caller.rng.integers(1, 6)))
            self.history.writes.extend(self._persist(partial(send, number, rows)))
            if is_fit:
                time.sleep(5 * _PAUSE_SECONDS)  # So that the model grows in between.

    def _read(self, caller: Caller, rounds: Iterator[int]) -> None:
        for _ in rounds:
            self._look(caller, *_VIEWS[caller.rng.integers(len(_VIEWS))])

    def _look(self, caller: Caller, model_id: str, view: View) -> None:
        self.history.reads.append(self._persist(partial(callers.look, caller, model_id, view)))
