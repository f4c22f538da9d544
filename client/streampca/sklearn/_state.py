"""What an estimator has learned: the moments of its rows, and the stored model that mirrors them.

The estimator holds its own moments, so it depends on nothing that a server keeps. Without a model
ID nothing is stored, and no worker, however it ends, can leave a model behind.
"""

import io
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streampca._client.calls.payload import DeferredPayload
from streampca._client.calls.row_buffer import Payload
from streampca._client.results.model import Model
from streampca._core.alarms.saving import without_rows
from streampca._core.arrays import Array
from streampca._core.blocks import dense_blocks
from streampca._core.columns import Columns
from streampca._core.definition import Definition
from streampca._core.errors import InvalidArgumentError, NotFoundError, quote, quote_some
from streampca._core.options import Options
from streampca._core.solver.decomposition import decompose
from streampca._core.state import Accumulator, Batch, Moments, encoding
from streampca._wire import model_file
from streampca.sklearn._connections import Server

# Beyond this, calibrating alarm limits would make pickling take seconds or minutes.
_MOST_CALIBRATED_COLUMNS = 512


class ModelLocation(NamedTuple):
    """Where a model is stored."""

    server: Server
    model_id: str


class EstimatorState:
    def __init__(self, options: Options, columns: Columns, moments: Moments | None = None) -> None:
        self.options, self.columns = options, columns
        self.location: ModelLocation | None = None
        # The stored revision that has exactly these rows, and whether others sent some of them.
        self.revision, self._is_shared = 0, False
        self._lock = threading.Lock()
        # Kept until more is learned, since parallel jobs pickle an estimator many times.
        self._shareable: Moments | None = None
        self._start_from(moments or Moments.empty(columns.count))

    def encode(self) -> dict[str, Any]:
        """For a pickle or a copy, which holds no training row."""
        if self._shareable is None:
            keep_limits = self.columns.count <= _MOST_CALIBRATED_COLUMNS
            self._shareable = without_rows(self.moments(), self.options, keep_limits=keep_limits)
        moments = encoding.encode(self._shareable)
        return {"options": self.options, "feature_names": self.columns.names, "moments": moments}

    @staticmethod
    def decode(fields: dict[str, Any]) -> "EstimatorState":
        moments = encoding.decode_moments(fields["moments"])
        columns = Columns(moments.n_features, fields["feature_names"])
        return EstimatorState(fields["options"], columns, moments)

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
        self._shareable = None
        if self.location is None:
            self._rows.add(data)
            return
        if not self.revision:
            with suppress(NotFoundError):
                info = self.location.server.client().get_model_info(self.location.model_id)
                self._check_order(info.feature_names or ())
        done = self.location.server.client().partial_fit(
            self.location.model_id,
            X if isinstance(X, np.ndarray) else dense_blocks(X),
            feature_names=self.columns.names,
            **self.options.given(),
        )
        follows = not self.revision or done.revision == self.revision + 1
        if follows and done.n_samples == self.n_samples + data.n_samples:
            self._rows.add(data)
            self.revision = done.revision
        else:
            self._catch_up(self.location)

    def solve(self, server: Server) -> Model:
        if self.location is not None:
            # A stored model has steady signs. If it has moved on or gone, the moments still serve.
            with suppress(NotFoundError):
                client = self.location.server.client()
                return client.get_model(self.location.model_id, revision=self.revision)
        if server.addresses:
            moments = DeferredPayload(lambda options: Payload(self.moments(), (), options))
            return server.client().decompose(moments, **self.options.given())
        definition = Definition(self.options, self.columns)
        return Model.of(definition, decompose(self.moments(), self.options))

    def store(
        self, location: ModelLocation, components: Array | None, *, fix_count: bool, overwrite: bool
    ) -> Model:
        """Make a model of these moments, with these components or else those of a Fit."""
        options, none = self.options, np.empty((0, self.columns.count))
        if components is not None and fix_count:
            options = replace(options, n_components=len(components))
        kept = none if components is None else components
        contents = model_file.ModelFile(options, self.columns, self.moments(), kept, none)
        model_file.write(file := io.BytesIO(), contents)
        file.seek(0)
        return location.server.client().import_model(location.model_id, file, replace=overwrite)

    def is_only_author_of(self, location: ModelLocation) -> bool:
        """Whether replacing that model would lose nobody else's rows."""
        if location == self.location and not self._is_shared:
            with suppress(NotFoundError):
                info = location.server.client().get_model_info(location.model_id)
                return info.revision == self.revision
        return False

    def _catch_up(self, location: ModelLocation) -> None:
        """Take the stored model's state, after others have written to it."""
        location.server.client().export_model(
            location.model_id, file := io.BytesIO(), include_rows=True
        )
        contents = model_file.read(file)
        self._check_order(contents.columns.names)
        self._start_from(contents.moments)
        self.revision, self._is_shared = contents.revision, True

    def _check_order(self, names: tuple[str, ...]) -> None:
        if self.location and names and self.columns.names and names != self.columns.names:
            raise InvalidArgumentError(
                f"model {quote(self.location.model_id)} has the columns {quote_some(names)}; an "
                "estimator needs the same ones in the same order",
                "COLUMN_MISMATCH",
            )

    def _summarized(self, X: Any) -> Moments:
        total = Accumulator(self.columns.count, self.options)
        for block in dense_blocks(X):
            total.add(Batch(block))
        return total.take()

    def _start_from(self, moments: Moments) -> None:
        rows = Accumulator(self.columns.count, self.options)
        rows.add(moments)
        self._rows = rows
