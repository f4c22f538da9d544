"""The state of a stream: rows that wait, the batches in flight, and what has been acknowledged.

Rows are summed into moments while the previous batch is on its way, so memory does not grow with
the rows waiting, and a slow or absent server never slows the sender. With lags or imputing they
stay rows, and a sender that gets far ahead waits. They also stay rows until the model exists, since
another caller may yet create it with any options; a stream with too many to hold creates it. A
batch keeps its sequence until it is acknowledged, so sending it again cannot count it twice.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from streampca._client.calls.arguments import read_names, read_options, read_weights
from streampca._client.calls.partial_fit import ModelWriter
from streampca._client.calls.payload import is_worth_packing, pack
from streampca._client.calls.row_buffer import Payload, RowBuffer
from streampca._client.calls.session import Producer, Session
from streampca._client.calls.steps import Call, Compute, Runner
from streampca._client.results.model import Acknowledgement
from streampca._client.tables import Table
from streampca._core.columns import Columns
from streampca._core.errors import (
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    UnavailableError,
    quote,
)
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._core.options import OptionArguments, Options
from streampca._core.state import Moments

# Rows wait a few times as long as the last delivery took, so that deliveries stay a small part of
# the work, but never longer than this.
_SHORTEST_LINGER, _LONGEST_LINGER = 0.02, 1.0
_LINGER_FACTOR = 8
_MOST_SPOOLED_BYTES = 8 << 20

log = logging.getLogger("streampca")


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
        # The model's options, as far as they are known.
        self._options = self._writer.options
        self._buffer = RowBuffer(self._names, self._options)
        self._buffer.is_provisional = True
        self.gaps = NO_GAPS
        self._producer_id, self._process = Producer().id, os.getpid()
        self._lock = threading.Lock()
        # By sequence, which is the count of rows sent up to the batch's last.
        self._in_flight: dict[int, Payload] = {}
        self._has_sender = False
        self._failure: Exception | None = None
        self._exit_hook: Any = None
        self.is_opened = self.is_closed = False
        self.linger = _SHORTEST_LINGER
        self.n_acknowledged = 0
        self.acknowledgement: Acknowledgement | None = None

    @property
    def n_sent(self) -> int:
        return self._buffer.n_seen

    @property
    def is_provisional(self) -> bool:
        """Whether it has yet to see its model."""
        return self._buffer.is_provisional

    @property
    def is_forked(self) -> bool:
        """Ask before taking any lock, which may have been held as the process forked."""
        return os.getpid() != self._process

    @property
    def is_settled(self) -> bool:
        """Whether it is closed, and its rows are acknowledged or the caller knows they are not."""
        return self.is_closed and self._exit_hook is None

    def check_not_forked(self) -> None:
        if os.getpid() != self._process:
            raise FailedPreconditionError(
                "this stream was opened before the process forked; make a new client in the child",
                "CLIENT_FORKED",
            )

    def open(self, retry_for: float | None = None, create: Columns | None = None) -> Call[None]:
        """Learn the model's columns, so that a batch that does not fit is refused as it is sent."""
        names, count = (create.names, create.count) if create else (self._names, 0)
        reply = yield from self._writer.open(names, self._producer_id, retry_for, count)
        if reply.HasField("info"):
            columns = Columns(reply.info.n_features, tuple(reply.info.feature_names))
            yield Compute(partial(self._adopt, self._writer.options_in(reply), columns))
        elif not self.is_provisional:
            yield Compute(partial(self._adopt, self._writer.options, None))
        self.is_opened = True

    def look_for_model(self, create: Columns | None = None) -> Call[None]:
        """`open` again if there was no model, without waiting for a server that is away."""
        if self.is_provisional and not self.is_closed:
            with suppress(UnavailableError, DeadlineExceededError):
                yield from self.open(0, create)
        self.is_opened = True

    def needs_model(self, table: Table) -> bool:
        """Whether so many rows would be waiting that the model's options should be settled now."""
        return self._buffer.is_provisional and self._buffer.would_spool(table)

    def create_model(self, table: Table, sample_weight: Any) -> Call[None]:
        check = partial(self._buffer.checked_columns, table, read_weights(sample_weight))
        yield from self.look_for_model((yield Compute(check)))

    @property
    def must_wait(self) -> bool:
        """Whether the sender has got too far ahead with rows that cannot be summed up here."""
        return self._buffer.spooled_bytes > _MOST_SPOOLED_BYTES

    def is_quick(self, table: Table) -> bool:
        return not self._lock.locked() and self._buffer.is_quick(table)

    def add(self, table: Table, sample_weight: Any, at_exit: Callable[[], None]) -> bool:
        """Take the rows, or raise and take none. True if a background sender must start.

        `at_exit` is called if the program ends while rows are waiting.
        """
        with self._lock:
            if self.is_closed or self._writer.session.is_closed:
                raise FailedPreconditionError("the stream is closed", "STREAM_CLOSED")
            if self._failure is not None:
                failure, self._failure = self._failure, None
                raise failure
            self._exit_hook = self._exit_hook or _call_at_exit(at_exit)
            self._buffer.add(table, read_weights(sample_weight))
            needs_sender, self._has_sender = not self._has_sender, True
        return needs_sender

    def sender_continues(self, failure: Exception | None = None) -> bool:
        """Whether the background sender has more to do. The next `add` raises its failure."""
        with self._lock:
            self._failure = failure
            waiting = self.n_acknowledged < self.n_sent
            if not waiting and failure is None:
                self._cancel_exit_hook()
            self._has_sender = waiting and failure is None and not self.is_closed
            return self._has_sender

    def close(self) -> None:
        with self._lock:
            self.is_closed = True

    def deliver(self) -> Call[None]:
        """Send all the rows added so far, and return once they are acknowledged."""
        target, started = self.n_sent, time.monotonic()
        while self.n_acknowledged < target:
            yield from self._send_batch()
            with suppress(Error):  # The next batch will meet it, if it lasts.
                yield from self.look_for_model()
        linger = _LINGER_FACTOR * (time.monotonic() - started)
        self.linger = min(max(linger, _SHORTEST_LINGER), _LONGEST_LINGER)
        failure, self._failure = self._failure, None
        if isinstance(failure, Error) and failure.reason == "MODEL_REPLACED":
            raise failure

    def deliver_last(self, *, with_client: bool) -> Call[list[Error]]:
        """`deliver` for a closed stream. Gives its error, if any, with a note of the rows left."""
        failures = []
        if with_client:
            self._hurry_if_failed()
        try:
            yield from self.deliver()
        except Error as error:
            error.add_note(self._describe_unsent(error))
            failures.append(error)
        self._cancel_exit_hook()
        return failures

    def deliver_or_log(self) -> Call[None]:
        """`deliver` as the program ends, when there is no caller left to raise an error to."""
        self._hurry_if_failed()
        try:
            yield from self.deliver()
        except Error as error:
            log.error(self._describe_unsent(error))
            self._cancel_exit_hook()

    def _hurry_if_failed(self) -> None:
        """Streams that have used up their retries must not each hold the program up again."""
        if self._failure is not None:
            self._writer = replace(self._writer, retry_for=None)

    def _describe_unsent(self, failure: Exception) -> str:
        unsent = self.n_sent - self.n_acknowledged
        fate = f"the last {unsent:,} rows were not acknowledged" if unsent else "rows may be lost"
        return f"streampca: in the stream to {quote(self._writer.model_id)}, {fate}: {failure}"

    def _send_batch(self) -> Call[None]:
        """Send the oldest batch, or else find out which options it should have been summed with."""
        options = self._options
        if (batch := (yield Compute(self._next_batch))) is None:
            return
        sequence, payload = batch
        gaps = self.gaps
        try:
            done = yield from self._writer.send_next(payload, self._producer_id, sequence)
            self.acknowledgement, gaps = done, gaps.plus(done.gaps)
        except FailedPreconditionError as error:
            if error.reason == "OPTIONS_CONFLICT":
                yield from self.open(self._writer.retry_for)
                if self._options != options:
                    return
            if error.reason != "MODEL_REPLACED":
                raise
            # An earlier attempt was counted. The later rows go on, and then `deliver` raises this.
            self._failure = error
        with self._lock:
            if sequence > self.n_acknowledged:
                self.n_acknowledged, self.gaps = sequence, gaps
            self._in_flight.pop(sequence, None)

    def _next_batch(self) -> tuple[int, Payload] | None:
        """None if it has gone meanwhile: an event loop's thread may outlive the program's end."""
        with self._lock:
            if not self._in_flight:
                self._end_batch()
            if (oldest := next(iter(self._in_flight.items()), None)) is None:
                return None
        (sequence, payload), options = oldest, self._options
        if options.lags:
            return oldest
        if is_worth_packing(payload) and not options.depends_on_earlier_rows:
            return sequence, pack(payload, options)
        half_life = payload.options.forgetting
        if isinstance(payload.data, Moments) and half_life != options.forgetting:
            log.warning(
                f"streampca: model {quote(self._writer.model_id)} has a new half-life; "
                f"{payload.data.n_samples:,} rows of a stream keep the weights of the old one"
            )
            payload = self._in_flight[sequence] = replace(payload, options=options)
        return sequence, payload

    def _end_batch(self) -> None:
        if (sequence := self.n_sent) > max(self._in_flight, default=self.n_acknowledged):
            self._in_flight[sequence] = self._buffer.take(prefer_rows=True)

    def _adopt(self, options: Options, columns: Columns | None) -> None:
        """Without columns, the model has been deleted."""
        with self._lock:
            if columns is None or not self._buffer.suits(options):
                self._end_batch()
                self._buffer.start_anew(options)
            self._buffer.columns = self._buffer.columns or columns
            self._options, self._buffer.is_provisional = options, columns is None

    def _cancel_exit_hook(self) -> None:
        hook, self._exit_hook = self._exit_hook, None
        if hook is not None:
            hook.cancel()


def _call_at_exit(function: Callable[[], None]) -> Any:
    """Unlike atexit, it also works in multiprocessing's workers, and not in forked children."""
    from multiprocessing.util import Finalize

    return Finalize(None, function, exitpriority=1)


class BaseStream:
    """What both kinds of stream share."""

    def __init__(self, state: StreamState, run_blocking: Runner) -> None:
        self._state, self._run_blocking = state, run_blocking
        # Held by whoever delivers from a thread.
        self._delivering = threading.Lock()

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

    def _at_exit(self) -> None:
        with self._delivering:
            self._run_blocking(self._state.deliver_or_log())
