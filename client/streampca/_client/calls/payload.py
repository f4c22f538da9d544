"""A caller's training data, in whichever form is cheaper to send: rows or their moments."""

from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from streampca._client.calls.arguments import read
from streampca._client.calls.row_buffer import Payload, RowBuffer, no_rows
from streampca._client.calls.steps import END, Call, Compute, Next
from streampca._client.tables import holds_batches
from streampca._core.arrays import Array
from streampca._core.columns import Columns, Names
from streampca._core.errors import InvalidArgumentError
from streampca._core.gaps import NO_GAPS, skip_gaps
from streampca._core.limits import check_state
from streampca._core.options import Options
from streampca._core.state import Batch, summarize
from streampca._core.state.accumulator import rows_are_smaller

# Gives the options of the model that the data is for. It may have to ask the server.
FindOptions = Callable[[], Call[Options]]


@dataclass(frozen=True, slots=True)
class DeferredPayload:
    """Rows that the caller summarizes itself, as on a cluster, once the options are known."""

    pack: Callable[[Options], Payload]


def prepare(
    data: Any, weights: Array | None, names: Names, find_options: FindOptions
) -> Call[Payload]:
    if isinstance(data, DeferredPayload):
        packed: Payload = yield Compute(partial(data.pack, (yield from find_options())))
        return packed
    if holds_batches(data):
        # First, so that a call that is bound to fail does not use up the iterator.
        buffer = RowBuffer(names, (yield from find_options()))
        return (yield from _collect(data, weights, buffer))
    table = yield from read(data)
    if table.is_empty:
        raise no_rows()
    batch = Batch(table.rows, weights, table.names or names)
    Columns(table.rows.shape[1], batch.names).check()
    check_state(*table.rows.shape)
    batch.check_weights()
    payload = Payload(batch, batch.names)
    if is_worth_packing(payload):
        payload = yield Compute(partial(pack, payload, (yield from find_options())))
    return payload


def is_worth_packing(payload: Payload) -> bool:
    return isinstance(payload.data, Batch) and not rows_are_smaller(*payload.data.rows.shape)


def pack(payload: Payload, options: Options) -> Payload:
    """Sum up a payload of rows, if a model with these options can take their moments."""
    batch = payload.data
    assert isinstance(batch, Batch)
    if not options.lags:
        complete, gaps = skip_gaps(batch) if options.allows_gaps else (batch, NO_GAPS)
        if gaps == NO_GAPS or (options.missing == "skip" and complete.n_samples):
            moments = summarize(complete, options)
            return Payload(moments, payload.names, options, payload.gaps.plus(gaps))
    return payload


def _collect(data: Any, weights: Array | None, buffer: RowBuffer) -> Call[Payload]:
    source = aiter(data) if isinstance(data, AsyncIterable) else iter(data)
    while (item := (yield Next(source))) is not END:
        table = yield from read(item)
        own = None if weights is None else weights[buffer.n_seen :][: len(table.rows)]
        if buffer.is_quick(table):
            buffer.add(table, own)
        else:
            yield Compute(partial(buffer.add, table, own))
    if weights is not None and len(weights) != buffer.n_seen:
        raise InvalidArgumentError(
            f"got {len(weights):,} weights for {buffer.n_seen:,} rows; give one for each row",
            "INVALID_WEIGHT",
        )
    payload: Payload = yield Compute(buffer.take)
    return payload
