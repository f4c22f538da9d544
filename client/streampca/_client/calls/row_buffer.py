"""Rows and batches gathered into one payload to send, in bounded memory."""

import tempfile
from dataclasses import dataclass

import numpy as np

from streampca._client.tables import Table
from streampca._core.arrays import Array
from streampca._core.blocks import block_rows, spans
from streampca._core.columns import Columns, Names
from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import NO_GAPS, Gaps, skip_gaps
from streampca._core.options import DEFAULTS, Options
from streampca._core.state import Accumulator, Batch, Data

# Up to this size, summarizing takes less time than a hop to a thread.
QUICK_BYTES = 256 << 10
_SPOOL_MEMORY_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Payload:
    """The training data of one write."""

    data: Data
    names: Names
    # For moments: the options that they were summed with, and the rows that were left out.
    options: Options = DEFAULTS
    gaps: Gaps = NO_GAPS


class RowBuffer:
    """Matches each batch's columns to the first's, and sums it up if the model's options allow.

    While `is_provisional`, the model may turn out to have other options, so rows stay rows.
    As in `Accumulator`, no call comes between a change to the rows and the counts that follow it.
    """

    def __init__(self, names: Names, options: Options, columns: Columns | None = None) -> None:
        self.columns = columns
        self.n_seen = 0
        self.is_provisional = False
        self._names, self._options = names, options
        self._rows: Accumulator | _Spool | None = None
        self._gaps = NO_GAPS

    @property
    def spooled_bytes(self) -> int:
        return self._rows.nbytes if isinstance(self._rows, _Spool) else 0

    def is_quick(self, table: Table) -> bool:
        return table.rows.nbytes <= QUICK_BYTES and (
            not isinstance(self._rows, Accumulator) or self._rows.is_quick(len(table.rows))
        )

    def would_spool(self, table: Table) -> bool:
        """Whether rows would go to a file only because the options are provisional."""
        if table.is_empty or self._options.depends_on_earlier_rows:
            return False
        holder = self._rows or Accumulator(table.rows.shape[1])
        return isinstance(holder, Accumulator) and self._would_alter(holder, len(table.rows))

    def checked_columns(self, table: Table, weights: Array | None) -> Columns:
        """The columns of the rows so far, or those of this first batch if it is valid."""
        if self.columns is not None:
            return self.columns
        columns = Columns(table.rows.shape[1], table.names or self._names)
        columns.check()
        Batch(table.rows, weights, columns.names, 0, self._options.allows_gaps).check()
        return columns

    def suits(self, options: Options) -> bool:
        """Whether the rows are being gathered as a model with these options needs."""
        is_spool = isinstance(self._rows, _Spool)
        return (
            options.learns_like(self._options.over(DEFAULTS))
            and is_spool == options.depends_on_earlier_rows
        )

    def start_anew(self, options: Options) -> None:
        """Gather the next rows for these options. Those before must have been taken."""
        self._options, self._rows = options, None

    def add(self, table: Table, weights: Array | None) -> None:
        """Take a copy or a summary of the rows, or refuse them and change nothing."""
        rows, columns, options = table.rows, self.columns, self._options
        if table.is_empty:
            return
        width, names = rows.shape[1], table.names or self._names
        if columns is None:
            columns = Columns(width, names)
            columns.check()
            options.check_fits(columns.count)
        elif width != columns.count or (names and names != columns.names):
            order = Columns(width, names).order_for(columns)
            rows = rows if order is None else rows[:, order]

        batch = Batch(rows, weights, columns.names, self.n_seen, options.allows_gaps)
        if (pending := self._rows) is None or self.is_provisional:
            pending = self._holder_for(batch)
        n_rows, gaps = len(rows), self._gaps
        if batch.may_have_gaps and isinstance(pending, Accumulator):
            batch, skipped = skip_gaps(batch)
            gaps = gaps.plus(skipped)
        pending.add(batch)
        # Named rows set the order for those that follow, even if the model has no names.
        self.columns = Columns(width, names) if names and not columns.names else columns
        self._rows, self._gaps = pending, gaps
        self.n_seen += n_rows

    def take(self, *, prefer_rows: bool = False) -> Payload:
        if self._rows is None or self.columns is None:
            raise no_rows()
        data = self._rows.rows_or_moments() if prefer_rows else self._rows.smaller()
        gaps = self._gaps
        if not data.n_samples:
            # Every row was skipped. The server skips one for itself, and so has a write to answer.
            data = Batch(np.full((1, self.columns.count), np.nan))
            gaps = Gaps(gaps.skipped_rows - 1)
        payload = Payload(data, self.columns.names, self._options, gaps)
        self._rows.clear()
        self._gaps = NO_GAPS
        return payload

    def _holder_for(self, batch: Batch) -> "Accumulator | _Spool":
        options, width = self._options, batch.rows.shape[1]
        holder = self._rows or (
            _Spool(width) if options.depends_on_earlier_rows else Accumulator(width, options)
        )
        if isinstance(holder, _Spool) or not self._would_alter(holder, len(batch.rows)):
            return holder
        spool, earlier = _Spool(width), holder.rows_or_moments()
        assert isinstance(earlier, Batch)
        spool.add(earlier)
        return spool

    def _would_alter(self, holder: Accumulator, n_rows: int) -> bool:
        """Whether it would sum or skip rows that have to stay as they are, as for lags."""
        return self.is_provisional and (self._options.allows_gaps or not holder.is_quick(n_rows))


class _SpoolFile(tempfile.SpooledTemporaryFile[bytes]):
    """Closes when it is dropped, which is not a mistake to warn of."""

    __del__ = tempfile.SpooledTemporaryFile.close


class _Spool:
    """Rows that only the server can sum up, kept for retries, and on disk if they are many."""

    def __init__(self, n_columns: int) -> None:
        # A weight follows each row.
        self._width = n_columns + 1
        self._file: _SpoolFile | None = None
        self.nbytes = 0

    def add(self, batch: Batch) -> None:
        batch.check()
        self._file = self._file or _SpoolFile(_SPOOL_MEMORY_BYTES)
        self._file.seek(self.nbytes)  # Over whatever a batch that failed left behind.
        weights = np.ones(batch.n_samples) if batch.weights is None else batch.weights
        for span in spans(batch.n_samples, block_rows(self._width)):
            self._file.write(np.column_stack([batch.rows[span], weights[span]]).tobytes())
        self.nbytes = self._file.tell()

    def smaller(self) -> Batch:
        assert self._file is not None
        self._file.seek(0)
        if self.nbytes <= _SPOOL_MEMORY_BYTES:
            values = np.frombuffer(self._file.read(self.nbytes))
        else:
            values = np.memmap(self._file, np.float64, "r", shape=self.nbytes // 8)
        table = values.reshape(-1, self._width)
        weights = table[:, -1]
        return Batch(table[:, :-1], None if (weights == 1).all() else weights)

    rows_or_moments = smaller

    def clear(self) -> None:
        self._file, self.nbytes = None, 0


def no_rows() -> InvalidArgumentError:
    return InvalidArgumentError("got no rows; at least one is needed", "NO_ROWS")
