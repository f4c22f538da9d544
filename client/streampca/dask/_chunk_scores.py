"""Scores that keep their revision while Dask moves and joins them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from dask.array.dispatch import concatenate_lookup
from distributed.protocol.serialize import dask_serialize

from streampca._client.results.scores import Scores, origin_of
from streampca._core.gaps import Gaps


class ChunkScores(Scores):
    """The `Scores` of a Dask array. Unpickling one registers the rules below in that worker."""

    __module__ = "streampca.dask"


def _concatenate(chunks: Sequence[Any], axis: int = 0) -> Any:
    joined = np.concatenate(chunks, axis).view(np.ndarray)
    origin, *others = {origin_of(chunk) for chunk in chunks}
    if others or origin is None:
        return joined
    gaps = reduce(Gaps.plus, (chunk.gaps for chunk in chunks)) if axis == 0 else chunks[0].gaps
    return ChunkScores.of(joined, *origin, gaps)


def _leave_to_pickle(_: ChunkScores) -> None:
    # Dask's own serializer would send the bare array.
    raise NotImplementedError


concatenate_lookup.register(ChunkScores, _concatenate)
dask_serialize.register(ChunkScores, _leave_to_pickle)
