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


class _MatrixBuilder:
    def __init__(self, field: str, n_rows: int | None) -> None:
        self.first: Any = None
        self.matrix: Floats = np.empty((0, 0))
        self.filled, self.gaps = 0, NO_GAPS
        self._field, self._n_rows = field, n_rows

    def __call__(self, reply: Message) -> None:
        block = read_matrix(getattr(reply, self._field))
        if self.first is None:
            n_rows = block.shape[1] if self._n_rows is None else self._n_rows
            self.first, self.matrix = reply, np.empty((n_rows, block.shape[1]), block.dtype)
        self.matrix[self.filled : self.filled + len(block)] = block
        self.filled += len(block)
        if isinstance(reply, pb.TransformStreamResponse):
            self.gaps = self.gaps.plus(read_gaps(reply.gaps))


def receive_matrix(
    session: Session,
    method: str,
    request: Callable[[], Message | Iterator[Message]],
    field: str,
    n_rows: int | None,
    timeout: float | None,
) -> Call[tuple[Floats, Any, Gaps]]:
    """The matrix in `field`, square if `n_rows` is None, with the first reply and the gaps."""
    attempts: list[_MatrixBuilder] = []

    def attempt() -> Rpc:
        attempts[:] = [_MatrixBuilder(field, n_rows)]
        return Rpc(method, request(), attempts[0])

    yield from session.call(attempt, timeout)
    (got,) = attempts
    if got.first is None or got.filled != len(got.matrix):
        raise InternalError(f"{method} ended after only {got.filled:,} rows", "SHORT_REPLY")
    return got.matrix, got.first, got.gaps
