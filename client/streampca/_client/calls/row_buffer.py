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

    As in `Accumulator`, no call comes between a change to the rows and the counts that follow it.
    """

    def __init__(self, names: Names, options: Options, columns: Columns | None = None) -> None:
        self.columns = columns
        self.n_seen = 0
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

    def add(self, table: Table, weights: Array | None) -> None:
        """Take a copy or a summary of the rows, or refuse them and change nothing."""
        rows, columns, options = table.rows, self.columns, self._options
        if table.is_empty:
            return
        given = Columns(rows.shape[1], table.names or self._names)
        if columns is None:
            columns = given
            columns.check()
            options.check_fits(columns.count)
        elif given.count != columns.count or (given.names and given.names != columns.names):
            order = given.order_for(columns)
            rows = rows if order is None else rows[:, order]

        batch = Batch(rows, weights, columns.names, self.n_seen, options.allows_gaps)
        pending = self._rows or (
            _Spool(columns.count)
            if options.depends_on_earlier_rows
            else Accumulator(columns.count, options)
        )
        n_rows, gaps = len(rows), self._gaps
        if batch.may_have_gaps and isinstance(pending, Accumulator):
            batch, skipped = skip_gaps(batch)
            gaps = gaps.plus(skipped)
        pending.add(batch)
        # Named rows set the order for those that follow, even if the model has no names.
        self.columns = given if given.names and not columns.names else columns
        self._rows, self._gaps = pending, gaps
        self.n_seen += n_rows

    def take(self) -> Payload:
        if self._rows is None or self.columns is None:
            raise no_rows()
        data, gaps = self._rows.smaller(), self._gaps
        if not data.n_samples:
            # Every row was skipped. The server skips one for itself, and so has a write to answer.
            data = Batch(np.full((1, self.columns.count), np.nan))
            gaps = Gaps(gaps.skipped_rows - 1)
        payload = Payload(data, self.columns.names, self._options, gaps)
        self._rows.clear()
        self._gaps = NO_GAPS
        return payload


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

    def clear(self) -> None:
        self._file, self.nbytes = None, 0


def no_rows() -> InvalidArgumentError:
    return InvalidArgumentError("got no rows; at least one is needed", "NO_ROWS")
