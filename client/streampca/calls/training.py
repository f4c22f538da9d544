"""A caller's training data, in whichever form is cheaper to send: rows or their moments."""

from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from streampca.calls.arguments import read
from streampca.calls.collector import Collector, Parcel, no_rows
from streampca.calls.steps import END, Call, Compute, Next
from streampca.columns import Columns, Names
from streampca.errors import InvalidArgumentError
from streampca.gaps import has_gaps
from streampca.limits import check_state
from streampca.moments import Array, Batch, summarize
from streampca.moments.accumulator import rows_are_smaller
from streampca.options import Options
from streampca.tables import holds_batches

# Gives the options of the model that the data is for. It may have to ask the server.
FindOptions = Callable[[], Call[Options]]


@dataclass(frozen=True, slots=True)
class Elsewhere:
    """Rows that are summed up where they lie, as on a cluster, once the options are known."""

    pack: Callable[[Options], Parcel]


def prepare(
    data: Any, weights: Array | None, names: Names, find_options: FindOptions
) -> Call[Parcel]:
    if isinstance(data, Elsewhere):
        packed: Parcel = yield Compute(partial(data.pack, (yield from find_options())))
        return packed
    if holds_batches(data):
        # First, so that a call that is bound to fail does not use up the iterator.
        collector = Collector(names, (yield from find_options()))
        return (yield from _collect(data, weights, collector))
    table = yield from read(data)
    if table.is_empty:
        raise no_rows()
    batch = Batch(table.rows, weights, table.names or names)
    Columns(table.rows.shape[1], batch.names).check()
    check_state(*table.rows.shape)
    batch.check_weights()
    if rows_are_smaller(*table.rows.shape):
        return Parcel(batch, batch.names)
    parcel: Parcel = yield Compute(partial(_pack, batch, (yield from find_options())))
    return parcel


def _pack(batch: Batch, options: Options) -> Parcel:
    rows, n_skipped = batch.rows, 0
    if options.lags:
        return Parcel(batch, batch.names)
    if options.allows_gaps and not (complete := ~has_gaps(rows)).all():
        if options.missing == "impute" or not complete.any():
            return Parcel(batch, batch.names)
        batch.may_have_gaps = True
        batch.check()
        n_skipped = len(rows) - int(complete.sum())
    moments = summarize(batch.where(complete) if n_skipped else batch, options.forgetting)
    return Parcel(moments, batch.names, options.forgetting, n_skipped)


def _collect(data: Any, weights: Array | None, collector: Collector) -> Call[Parcel]:
    source = aiter(data) if isinstance(data, AsyncIterable) else iter(data)
    while (item := (yield Next(source))) is not END:
        table = yield from read(item)
        own = None if weights is None else weights[collector.n_seen :][: len(table.rows)]
        if collector.is_quick(table):
            collector.add(table, own)
        else:
            yield Compute(partial(collector.add, table, own))
    if weights is not None and len(weights) != collector.n_seen:
        raise InvalidArgumentError(
            f"got {len(weights):,} weights for {collector.n_seen:,} rows; give one for each row",
            "INVALID_WEIGHT",
        )
    parcel: Parcel = yield Compute(collector.take)
    return parcel
