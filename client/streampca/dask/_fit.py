"""One Fit from the summaries of all the partitions."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import dask.array as da
from dask.base import compute
from dask.delayed import delayed

from streampca._client.blocking.client import Client
from streampca._client.calls.arguments import read_names, read_options, request_id_or_new
from streampca._client.calls.payload import DeferredPayload
from streampca._client.calls.row_buffer import Payload, no_rows
from streampca._client.results.model import Model
from streampca._core.columns import Columns
from streampca._core.errors import FailedPreconditionError, InvalidArgumentError
from streampca._core.limits import check_state
from streampca._core.options import OptionArguments, Options
from streampca.dask._partitions import (
    Offset,
    empty_table,
    known_lengths,
    partitions,
    weight_partitions,
    whole_rows,
)
from streampca.dask._summaries import merge_summaries, summarize_partition

# One merge takes in about this much, and at least two summaries.
_MERGE_BYTES = 32 << 20
_MAX_FAN_IN = 8


def fit(
    client: Client,
    model_id: str,
    X: Any,
    *,
    sample_weight: Any = None,
    feature_names: Sequence[str] | None = None,
    replace: bool = False,
    request_id: str | None = None,
    timeout: float | None = None,
    **options: Unpack[OptionArguments],
) -> Model:
    """`client.fit` for a Dask array or data frame, which is read once, where it lies.

    `sample_weight` may be a Dask array or series. `lags` and `missing="impute"` are refused.
    `timeout` is for each call to the server, and does not bound the cluster's work.
    """
    if not isinstance(client, Client):
        kind = type(client)
        raise TypeError(f"got a {kind.__module__}.{kind.__name__}; give a streampca.Client")
    asked, table = read_options(options), empty_table(X)
    if asked.depends_on_earlier_rows:
        raise InvalidArgumentError(
            "with lags or missing='impute', a row depends on others, so partitions cannot be "
            "summarized apart; give Client.fit an iterator of the partitions",
            "INVALID_OPTION",
        )
    columns = Columns(table.columns.count, table.names or read_names(feature_names))
    if columns.count or X.shape[1] == 0:
        columns.check()
        asked.check_fits(columns.count)
    if (lengths := known_lengths(X)) and not asked.allows_gaps:
        check_state(sum(lengths), columns.count)

    def summarize(options: Options) -> Payload:
        client.check_access(write=True, timeout=timeout)
        return _summarize(X, sample_weight, columns, options)

    request_id = None if request_id is None else request_id_or_new(request_id)
    return client.fit(
        model_id,
        DeferredPayload(summarize),
        replace=replace,
        request_id=request_id,
        timeout=timeout,
        **options,
    )


def _summarize(X: Any, sample_weight: Any, columns: Columns, options: Options) -> Payload:
    if isinstance(X, da.Array):
        X, offsets = whole_rows(X)
        rows = partitions(X)
    else:
        rows = partitions(X)
        offsets = [Offset(number) for number in range(len(rows))]
    weights = weight_partitions(sample_weight, X, rows)
    summarize = delayed(partial(summarize_partition, columns=columns, options=options))
    level = [summarize(*each) for each in zip(offsets, rows, weights, strict=True)]

    merge, step = partial(merge_summaries, options), _fan_in(X, columns, len(level))
    # Only neighbours merge, since forgetting and the calibration rows go by the order of the rows.
    while len(level) > step:
        level = [delayed(merge)(*level[i : i + step]) for i in range(0, len(level), step)]
    total = merge(*compute(*level))
    if total.moments is not None:
        return Payload(total.moments, columns.names, options, total.gaps)
    if not total.gaps.skipped_rows:
        raise no_rows()
    raise FailedPreconditionError(
        f"all {total.gaps.skipped_rows:,} rows have gaps, and were skipped", "TOO_FEW_ROWS"
    )


def _fan_in(X: Any, columns: Columns, n_partitions: int) -> int:
    if 0 < sum(known_lengths(X) or ()) <= columns.count:
        # Merging such summaries does not shrink them, and the caller must hold them all anyway.
        return n_partitions
    return max(2, min(_MERGE_BYTES // (8 * columns.count**2 or 1), _MAX_FAN_IN))
