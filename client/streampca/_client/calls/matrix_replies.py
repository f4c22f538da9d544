"""Replies that bring a matrix in blocks of rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from google.protobuf.message import Message

from streampca._client.calls.session import Session
from streampca._client.calls.steps import Call, Rpc
from streampca._core.arrays import Floats
from streampca._core.errors import InternalError
from streampca._core.gaps import NO_GAPS, Gaps
from streampca._wire.matrix import read_matrix
from streampca._wire.options import read_gaps
from streampca.v1 import pca_pb2 as pb


def receive_matrix(
    session: Session,
    method: str,
    request: Callable[[], Message | Iterator[Message]],
    field: str,
    n_rows: int | None,
    timeout: float | None,
) -> Call[tuple[Floats, Any, Gaps]]:
    """The matrix in `field`, square if `n_rows` is None, with the first reply and the gaps."""
    first: Any = None
    matrix: Floats = np.empty((0, 0))
    filled, gaps = 0, NO_GAPS

    def attempt() -> Rpc:
        nonlocal first, filled, gaps
        first, filled, gaps = None, 0, NO_GAPS
        return Rpc(method, request(), add_block)

    def add_block(reply: Message) -> None:
        nonlocal first, matrix, filled, gaps
        block = read_matrix(getattr(reply, field))
        if first is None:
            height = block.shape[1] if n_rows is None else n_rows
            first, matrix = reply, np.empty((height, block.shape[1]), block.dtype)
        matrix[filled : filled + len(block)] = block
        filled += len(block)
        if isinstance(reply, pb.TransformStreamResponse):
            gaps = gaps.plus(read_gaps(reply.gaps))

    yield from session.call(attempt, timeout)
    if first is None or filled != len(matrix):
        raise InternalError(f"{method} ended after only {filled:,} rows", "SHORT_REPLY")
    return matrix, first, gaps
