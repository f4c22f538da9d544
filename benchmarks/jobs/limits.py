"""The bare operations that bound the work: a product, a message, a synced write."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import Rows
from benchmarks.environments import SCRATCH
from benchmarks.jobs.timing import Trial, once, repeated
from benchmarks.servers.echo import HEADER_BYTES, OPTIONS, SERVICE

_CHUNK_BYTES = 512 * 1024


def gram(rows: Rows, *, per_row: bool = False) -> Trial:
    """Multiply the rows by themselves the smaller way round, with no centring and no solving."""
    tall = rows if len(rows) >= rows.shape[1] else rows.T
    units, cores = len(rows) if per_row else 1, os.cpu_count() or 1
    # BLAS's own threads share a narrow product badly, so blocks of rows are tried as well.
    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        blocks = np.array_split(tall, cores)
        split = once(lambda: sum(pool.map(lambda block: block.T @ block, blocks)), units)
    return Trial(min(split.seconds, once(lambda: tall.T @ tall, units).seconds))


def project(rows: Rows, *, k: int, batch: int) -> Trial:
    """Multiply a batch by k components."""
    given, components = rows[:batch], np.ascontiguousarray(rows[:k].T)
    return Trial(repeated(lambda: given @ components).seconds)


def echo(rows: Rows, *, address: str, k: int, batch: int, method: str, callers: int) -> Trial:
    """Exchange as many bytes as a call does: in one message, or pipelined if they are many."""
    sizes = rows[:batch].nbytes, batch * k * rows.itemsize
    sent, received = sizes if method == "transform" else reversed(sizes)
    count = -(-max(sizes) // _CHUNK_BYTES)
    request = _request(sent // count, received // count)
    with _connected(address) as (unary, stream):
        if count == 1:
            return Trial(repeated(lambda: unary(request), callers).seconds)
        return Trial(repeated(lambda: list(stream(iter([request] * count))), callers).seconds)


def upload(rows: Rows, *, address: str, batch: int, pipelined: bool) -> Trial:
    """Send the bytes of each batch and get an empty reply, on one stream or with a call each."""
    requests = [_request(rows[:batch].nbytes, 0)] * (len(rows) // batch)
    with _connected(address) as (unary, stream):
        send = stream if pipelined else functools.partial(map, unary)
        return Trial(once(lambda: list(send(iter(requests))), len(rows)).seconds)


def synced_write(rows: Rows, *, batch: int) -> Trial:
    """Write and sync one batch at a time, in place, as a database does with its log."""
    payload = rows[:batch].tobytes()
    sync = getattr(os, "fdatasync", os.fsync)
    with tempfile.TemporaryFile(dir=SCRATCH, buffering=0) as file:

        def write() -> None:
            os.pwrite(file.fileno(), payload, 0)
            sync(file.fileno())

        return Trial(repeated(write).seconds / batch)


def _request(size: int, reply_size: int) -> bytes:
    return reply_size.to_bytes(HEADER_BYTES, "little").ljust(size, b"\1")


@contextlib.contextmanager
def _connected(address: str) -> Iterator[tuple[Any, Any]]:
    with grpc.insecure_channel(address, OPTIONS) as channel:
        unary = channel.unary_unary(f"/{SERVICE}/Unary")
        unary(_request(0, 0))  # connects before the clock starts
        yield unary, channel.stream_stream(f"/{SERVICE}/Stream")
