"""The state of a monitor: one series of batches, scored one after another and perhaps learned."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from streampca._client.calls.arguments import read_names, read_options, revision_fields, sequences
from streampca._client.calls.score import DEFAULT_RATE, read_report, request_reports, settings
from streampca._client.calls.session import Producer, Session
from streampca._client.calls.steps import END, Call
from streampca._client.results.reports import Report
from streampca._client.tables import Table, read_table
from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import NO_GAPS, count_gaps
from streampca._core.limits import check_name
from streampca._core.options import OptionArguments
from streampca._wire.matrix import CHUNK_BYTES
from streampca._wire.options import encode_options
from streampca.v1 import pca_pb2 as pb

# How many batches `follow` reads ahead of the reports that it has given.
READ_AHEAD = 64
_PER_ROW = ["t2", "spe", "residual", "distance", "alarm", "sensors", "contributions", "withheld"]


class MonitorState:
    """The shell makes one call at a time."""

    def __init__(
        self,
        session: Session,
        /,
        model_id: str,
        *,
        false_alarm_rate: float = DEFAULT_RATE,
        top_sensors: int = 0,
        learn: bool = False,
        revision: int | None = None,
        tag: str | None = None,
        max_staleness: float = 0.0,
        feature_names: Sequence[str] | None = None,
        producer_id: str | None = None,
        series: str | None = None,
        retry_for: float = 60.0,
        timeout: float | None = None,
        **options: Unpack[OptionArguments],
    ) -> None:
        self._session, self._model_id = session, model_id
        self._timeout, self._retry_for = timeout, retry_for
        self._names = read_names(feature_names)
        self._fields = revision_fields(model_id, revision, tag, max_staleness)
        self._fields |= settings(false_alarm_rate, top_sensors)
        self._is_numbered = producer_id is not None
        self._producer = Producer() if producer_id is None else Producer(producer_id)
        check_name("producer ID", self._producer.id)
        if series:
            check_name("series", series)
        asked = encode_options(read_options(options))
        if learn:
            self._fields["learning"] = pb.Learning(
                options=asked, producer_id=self._producer.id, series=series
            )
        elif self._is_numbered or series is not None or asked.ByteSize():
            raise InvalidArgumentError(
                "a producer ID, a series and a model's options are for a monitor with learn=True",
                "INVALID_OPTION",
            )
        # How many rows may be joined into one call without changing what any of them is scored by.
        self._joinable_rows = 0 if learn else CHUNK_BYTES

    def score(self, table: Table, sequence: int | tuple[int, int] | None = None) -> Call[Report]:
        if self._is_numbered != (sequence is not None):
            raise InvalidArgumentError(
                "a sequence goes with a producer ID of your own; give both or neither",
                "INVALID_CLAIM",
            )
        fields = self._fields | {"feature_names": table.names or self._names}
        if "learning" in fields:
            self._producer.sequence += 1
            fields |= sequences(self._producer.sequence if sequence is None else sequence)
        replies = yield from request_reports(
            self._session, fields, table.rows, self._timeout, self._retry_for
        )
        last = replies[-1]
        # The history travels with each call, so any server can go on from it after a break.
        self._fields["history"] = last.history if last.HasField("history") else None
        if "learning" in fields:
            # A sequence of our own can only have been counted by an earlier attempt of this call.
            last.learned.duplicate &= self._is_numbered
            # With lags, a gap also costs the rows after it, which `_split` could not count.
            has_gap = last.gaps.skipped_rows and last.HasField("history")
            self._joinable_rows = 0 if has_gap else last.learned.rows_until_refresh
        return read_report(self._model_id, replies)

    def score_waiting(self, waiting: deque[Table]) -> Call[list[Report]]:
        """Take batches from the front, as many as can go in one call, and give each its report."""
        if not waiting:
            return []
        tables, n_rows = [waiting.popleft()], 0
        first = tables[0]
        room = min(self._joinable_rows, CHUNK_BYTES // max(first.rows[:1].nbytes, 1))
        while (n_rows := n_rows + len(tables[-1].rows)) < room and waiting:
            following = waiting[0]
            if (following.names, following.rows.shape[1]) != (first.names, first.rows.shape[1]):
                break
            if not (self._may_join(first) and self._may_join(following)):
                break
            tables.append(waiting.popleft())
        if len(tables) > 1:
            joined = Table(np.concatenate([table.rows for table in tables]), first.names)
            try:
                return _split((yield from self.score(joined)), tables)
            except InvalidArgumentError:
                # Nothing was learned. One at a time, the batches before the bad one get through.
                waiting.extendleft(reversed(tables[1:]))
        return [(yield from self.score(first))]

    def _may_join(self, table: Table) -> bool:
        """What is learned from a gap depends on the batch around it."""
        return "learning" not in self._fields or not np.isnan(table.rows.sum())


class ReadAhead:
    """The batches that `follow` has read, and how its source ended: END or an exception."""

    def __init__(self) -> None:
        self.waiting: deque[Table] = deque()
        self._ending: Any = None

    def goes_on(self) -> bool:
        """False after the last batch. The source's exception is raised once its turn has come."""
        if not self.waiting and isinstance(self._ending, BaseException):
            raise self._ending
        return bool(self.waiting) or self._ending is not END

    def wants_more(self, n_arrived: int) -> bool:
        """Whether to take from the reader, which means waiting for it only when idle."""
        has_room = self._ending is None and len(self.waiting) < READ_AHEAD
        return has_room and (n_arrived > 0 or not self.waiting)

    def add(self, item: Any) -> None:
        if isinstance(item, Table):
            self.waiting.append(item)
        else:
            self._ending = item


def copy_table(rows: Any) -> Table:
    """A copy to keep while the source goes on, and perhaps reuses its buffer."""
    table = read_table(rows)
    return Table(table.rows.copy(), table.names)


def _split(whole: Report, tables: Sequence[Table]) -> list[Report]:
    reports, start = [], 0
    for table in tables:
        span = slice(start, start := start + len(table.rows))
        gaps = NO_GAPS
        if whole.gaps != NO_GAPS:
            gaps = count_gaps(table.rows, "skip" if whole.gaps.skipped_rows else "impute")
        own = {name: getattr(whole, name)[span] for name in _PER_ROW}
        reports.append(replace(whole, gaps=gaps, **own))
    return reports
