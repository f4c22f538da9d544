"""The tasks of a fit. They only compute values, so one that runs twice counts once."""

from dataclasses import dataclass
from typing import Any

from streampca._client.calls.arguments import read_weights
from streampca._client.tables import read_table
from streampca._core.columns import Columns
from streampca._core.gaps import has_gaps
from streampca._core.options import Options
from streampca._core.state import Batch, Moments, merge, summarize
from streampca.dask._partitions import Place, blaming


@dataclass(frozen=True, slots=True)
class Summary:
    # None if no row was kept, since the width may then be unknown.
    moments: Moments | None
    n_skipped: int = 0

    def __sizeof__(self) -> int:
        """Dask goes by this when it places tasks and spills results."""
        return self.moments.nbytes if self.moments else 0


def summarize_partition(
    place: Place, partition: Any, weights: Any, columns: Columns, options: Options
) -> Summary:
    with blaming(place):
        table = read_table(partition)
        batch = Batch(table.rows, read_weights(weights), table.names or columns.names, place.row)
        if table.is_empty:
            batch.check_weights()
            return Summary(None)
        # A data frame's partitions need not have the columns that it declares.
        order = table.columns.order_for(columns) if columns.count else None
        if options.allows_gaps:
            batch.may_have_gaps = True
            batch.check()
            if (gaps := has_gaps(batch.rows)).any():
                batch = batch.where(~gaps)
        moments = summarize(batch, options.forgetting).reordered(order) if batch.n_samples else None
        return Summary(moments, len(table.rows) - batch.n_samples)


def merge_summaries(half_life: float | None, *consecutive: Summary) -> Summary:
    parts = [each.moments for each in consecutive if each.moments]
    n_skipped = sum(each.n_skipped for each in consecutive)
    return Summary(merge(parts, half_life) if parts else None, n_skipped)
