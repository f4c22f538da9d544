"""The state of a stream: rows that wait, the batch in flight, and what has been acknowledged.

Rows are summed into moments while the previous batch is on its way, so memory does not grow with
the rows waiting, and a slow or absent server never slows the sender. With lags or imputing they
stay rows, and a sender that gets far ahead waits. A batch keeps its sequence until it is
acknowledged, so sending it again cannot count it twice.
"""

import threading
import time
from collections.abc import Sequence
from typing import Any, Unpack

from streampca._client.calls.arguments import read_names, read_options, read_weights
from streampca._client.calls.partial_fit import ModelWriter
from streampca._client.calls.row_buffer import Payload, RowBuffer
from streampca._client.calls.session import Producer, Session
from streampca._client.calls.steps import Call, Compute
from streampca._client.results.model import Acknowledgement
from streampca._client.tables import Table
from streampca._core.columns import Columns
from streampca._core.errors import FailedPreconditionError
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.options import OptionArguments

# Rows wait a few times as long as the last delivery took, so that deliveries stay a small part of
# the work, but never longer than this.
_SHORTEST_LINGER, _LONGEST_LINGER = 0.02, 1.0
_LINGER_FACTOR = 8
_MOST_SPOOLED_BYTES = 8 << 20


class StreamState:
    """Safe to add to from any thread. The shell runs one `deliver` at a time."""

    def __init__(
        self,
        session: Session,
        /,
        model_id: str,
        *,
        feature_names: Sequence[str] | None = None,
        series: str | None = None,
        retry_for: float = 60.0,
        timeout: float | None = None,
        **options: Unpack[OptionArguments],
    ) -> None:
        self._writer = ModelWriter(
            session, model_id, read_options(options), series, timeout, retry_for
        )
        self._names = read_names(feature_names)
        self._buffer = RowBuffer(self._names, self._writer.options)
        self.gaps = NO_GAPS
        self._producer = Producer()
        self._lock = threading.Lock()
        self._in_flight: Payload | None = None
        self._has_sender = False
        self._failure: Exception | None = None
        self.is_closed = False
        self.linger = _SHORTEST_LINGER
        self.n_acknowledged = 0
        self.acknowledgement: Acknowledgement | None = None

    @property
    def n_sent(self) -> int:
        return self._buffer.n_seen

    def open(self) -> Call[None]:
        """Learn the model's columns, so that a batch that does not fit is refused as it is sent."""
        reply = yield from self._writer.open(self._names, self._producer.id)
        if reply.HasField("info") and not self.n_sent:
            columns = Columns(reply.info.n_features, tuple(reply.info.feature_names))
            self._buffer = RowBuffer(self._names, self._writer.options_in(reply), columns)

    @property
    def must_wait(self) -> bool:
        """Whether the sender has got too far ahead with rows that cannot be summed up here."""
        return self._buffer.spooled_bytes > _MOST_SPOOLED_BYTES

    def is_quick(self, table: Table) -> bool:
        return not self._lock.locked() and self._buffer.is_quick(table)

    def add(self, table: Table, sample_weight: Any) -> bool:
        """Take the rows, or raise and take none. True if a background sender must start."""
        with self._lock:
            if self.is_closed:
                raise FailedPreconditionError("the stream is closed", "STREAM_CLOSED")
            if self._failure is not None:
                failure, self._failure = self._failure, None
                raise failure
            self._buffer.add(table, read_weights(sample_weight))
            needs_sender, self._has_sender = not self._has_sender, True
        return needs_sender

    def sender_continues(self, failure: Exception | None = None) -> bool:
        """Whether the background sender has more to do. The next `add` raises its failure."""
        with self._lock:
            self._failure = failure
            waiting = self.n_acknowledged < self.n_sent
            self._has_sender = waiting and failure is None and not self.is_closed
            return self._has_sender

    def close(self) -> None:
        with self._lock:
            self.is_closed = True

    def deliver(self) -> Call[None]:
        """Send all the rows added so far, and return once they are acknowledged."""
        target, started = self.n_sent, time.monotonic()
        while self.n_acknowledged < target:
            payload = yield Compute(self._next_batch)
            producer = self._producer
            self.acknowledgement = yield from self._writer.send(
                payload, producer.id, sequence=producer.sequence
            )
            self.gaps = self.gaps.plus(self.acknowledgement.gaps)
            self.n_acknowledged, self._in_flight = producer.sequence, None
        self._failure = None
        linger = _LINGER_FACTOR * (time.monotonic() - started)
        self.linger = min(max(linger, _SHORTEST_LINGER), _LONGEST_LINGER)

    def _next_batch(self) -> Payload:
        with self._lock:
            if self._in_flight is None:
                self._producer.sequence = self.n_sent
                self._in_flight = self._buffer.take()
            return self._in_flight


class StreamCounts:
    """What both kinds of stream tell of their rows."""

    _state: StreamState

    @property
    def n_sent(self) -> int:
        """The rows that `send` has taken."""
        return self._state.n_sent

    @property
    def n_acknowledged(self) -> int:
        """How many of them, from the first on, are on the server's disk."""
        return self._state.n_acknowledged

    @property
    def acknowledgement(self) -> Acknowledgement | None:
        """The server's last acknowledgement, if there has been one."""
        return self._state.acknowledgement

    @property
    def gaps(self) -> Gaps:
        """What was skipped or imputed in the rows acknowledged so far."""
        return self._state.gaps

    def _note_unsent(self, error: BaseException, failure: Exception) -> None:
        unsent = self.n_sent - self.n_acknowledged
        error.add_note(f"streampca: the last {unsent:,} rows were not acknowledged: {failure}")
