"""The tasks of a fit. They only compute values, so one that runs twice counts once."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from streampca._client.calls.arguments import read_weights
from streampca._client.tables import read_table
from streampca._core.columns import Columns
from streampca._core.gaps import NO_GAPS, Gaps, skip_gaps
from streampca._core.options import Options
from streampca._core.state import Batch, Moments, merge, summarize
from streampca.dask._partitions import Offset, naming_partition


@dataclass(frozen=True, slots=True)
class PartitionSummary:
    # None if no row was kept, since the width may then be unknown.
    moments: Moments | None
    gaps: Gaps = NO_GAPS

    def __sizeof__(self) -> int:
        """Dask goes by this when it places tasks and spills results."""
        return self.moments.nbytes if self.moments else 0


def summarize_partition(
    offset: Offset, partition: Any, weights: Any, columns: Columns, options: Options
) -> PartitionSummary:
    with naming_partition(offset):
        table = read_table(partition)
        batch = Batch(table.rows, read_weights(weights), table.names or columns.names, offset.row)
        if table.is_empty:
            batch.check_weights()
            return PartitionSummary(None)
        # A data frame's partitions need not have the columns that it declares.
        order = table.columns.order_for(columns) if columns.count else None
        batch, gaps = skip_gaps(batch) if options.allows_gaps else (batch, NO_GAPS)
        moments = summarize(batch, options).reordered(order) if batch.n_samples else None
        return PartitionSummary(moments, gaps)


def merge_summaries(options: Options, *consecutive: PartitionSummary) -> PartitionSummary:
    parts = [each.moments for each in consecutive if each.moments]
    gaps = reduce(Gaps.plus, (each.gaps for each in consecutive))
    return PartitionSummary(merge(parts, options) if parts else None, gaps)
