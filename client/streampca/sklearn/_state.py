"""What an estimator has learned: the moments of its rows, and the stored model that mirrors them.

The estimator holds its own moments, so it depends on nothing that a server keeps. Without a model
ID, the server only solves them, and no worker, however it ends, can leave a model behind.
"""

import io
import threading
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from streampca._client.results.model import Model
from streampca._core.arrays import Array
from streampca._core.columns import Columns
from streampca._core.errors import InvalidArgumentError, NotFoundError, quote, quote_some
from streampca._core.options import Options
from streampca._core.state import Accumulator, Batch, Moments
from streampca._wire import model_file
from streampca.sklearn._blocks import dense_blocks
from streampca.sklearn._connections import Server


class Home(NamedTuple):
    """Where a model is stored."""

    server: Server
    model_id: str


class Ledger:
    def __init__(self, options: Options, columns: Columns, moments: Moments | None = None) -> None:
        self.options, self.columns = options, columns
        self.home: Home | None = None
        # The revision at `home` that has exactly these rows, and whether others sent some of them.
        self.revision, self._is_shared = 0, False
        self._lock = threading.Lock()
        self._start_from(moments or Moments.empty(columns.count))

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.options, self.columns, self.moments())

    @property
    def n_samples(self) -> int:
        return self._rows.n_samples

    def moments(self) -> Moments:
        # Threads may read an estimator at once, and the first read after a write merges.
        with self._lock:
            moments = self._rows.take()
            self._start_from(moments)
        return moments

    def add(self, X: Any) -> None:
        """Learn all of the rows or none, and have them on disk first if the model is stored."""
        data = Batch(X) if isinstance(X, np.ndarray) else self._summarized(X)
        if self.home is None:
            self._rows.add(data)
            return
        if not self.revision:
            with suppress(NotFoundError):
                info = self.home.server.client().get_model_info(self.home.model_id)
                self._check_order(info.feature_names or ())
        done = self.home.server.client().partial_fit(
            self.home.model_id,
            X if isinstance(X, np.ndarray) else dense_blocks(X),
            feature_names=self.columns.names,
            **asdict(self.options),
        )
        follows = not self.revision or done.revision == self.revision + 1
        if follows and done.n_samples == self.n_samples + data.n_samples:
            self._rows.add(data)
            self.revision = done.revision
        else:
            self._catch_up(self.home)

    def solve(self, server: Server) -> Model:
        if self.home is not None:
            # A stored model has steady signs. If it has moved on or gone, the moments still serve.
            with suppress(NotFoundError):
                client = self.home.server.client()
                return client.get_model(self.home.model_id, revision=self.revision)
        return server.client().decompose(self.moments(), **asdict(self.options))

    def store(
        self, home: Home, components: Array | None, *, fix_count: bool, overwrite: bool
    ) -> Model:
        """Make a model of these moments, with these components or else those of a Fit."""
        options, none = self.options, np.empty((0, self.columns.count))
        if components is not None and fix_count:
            options = replace(options, n_components=len(components))
        kept = none if components is None else components
        contents = model_file.Contents(options, self.columns, self.moments(), kept, none)
        model_file.write(file := io.BytesIO(), contents)
        file.seek(0)
        return home.server.client().import_model(home.model_id, file, replace=overwrite)

    def is_only_author_of(self, home: Home) -> bool:
        """Whether replacing that model would lose nobody else's rows."""
        if home == self.home and not self._is_shared:
            with suppress(NotFoundError):
                info = home.server.client().get_model_info(home.model_id)
                return info.revision == self.revision
        return False

    def _catch_up(self, home: Home) -> None:
        """Take the stored model's state, after others have written to it."""
        home.server.client().export_model(home.model_id, file := io.BytesIO())
        contents = model_file.read(file)
        self._check_order(contents.columns.names)
        self._start_from(contents.moments)
        self.revision, self._is_shared = contents.revision, True

    def _check_order(self, names: tuple[str, ...]) -> None:
        if self.home and names and self.columns.names and names != self.columns.names:
            raise InvalidArgumentError(
                f"model {quote(self.home.model_id)} has the columns {quote_some(names)}; an "
                "estimator needs the same ones in the same order",
                "COLUMN_MISMATCH",
            )

    def _summarized(self, X: Any) -> Moments:
        total = Accumulator(self.columns.count, self.options.forgetting)
        for block in dense_blocks(X):
            total.add(Batch(block))
        return total.take()

    def _start_from(self, moments: Moments) -> None:
        rows = Accumulator(self.columns.count, self.options.forgetting)
        rows.add(moments)
        self._rows = rows
