"""Where a piece of arithmetic runs."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from streampca._core.options import Options
from streampca._core.state import Batch
from streampca_server import blas_threads

T = TypeVar("T")
# Multiply-adds that take about a quarter of a millisecond.
_INLINE_WORK = 4_000_000


def work_to_learn(batch: Batch, options: Options) -> int:
    n_rows, width = batch.n_samples, options.n_features(batch.rows.shape[1])
    if options.missing == "impute":
        return _INLINE_WORK + 1
    return n_rows * width * (min(n_rows, width) + 64)


async def compute(work: int, function: Callable[[], T]) -> T:
    """Run small work on the event loop, where it costs less than a hop to a thread would."""
    if work <= _INLINE_WORK:
        return function()
    return await asyncio.to_thread(blas_threads.enough_for(work)(function))
