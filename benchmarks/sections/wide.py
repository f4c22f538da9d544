"""The other ways to use the service, each beside a peer or a limit. None has a target."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.cases import Comparison
from benchmarks.data import SERVED, Dataset
from benchmarks.sections import targets
from benchmarks.sections.work import Call, Fit, Ingest


def _inverse() -> Iterator[Comparison]:
    for batch in (1, 10_000):
        call = Call(batch, "inverse_transform")
        yield call.compare(
            f"wide/inverse-{batch}x64",
            f"InverseTransform to {batch:,} × 64",
            call.ours(),
            call.served_by("triton"),
        )


def _unary() -> Iterator[Comparison]:
    for batch, columns, calls in ((1, 32, 200), (100, 64, 200), (1_000, 256, 20)):
        ingest = Ingest(Dataset(batch * calls, columns), k=8, batch=batch)
        yield ingest.compare(
            f"wide/partial-fit-{batch}x{columns}",
            f"Unary PartialFit, {batch:,} × {columns}",
            ingest.ours("sdk.partial_fit"),
            ingest.sklearn(batch * calls),
            ingest.echo(),
            ingest.synced_write(),
        )


def _alternating() -> Iterator[Comparison]:
    for columns, calls in ((64, 100), (512, 20)):
        ingest = Ingest(Dataset(100 * calls, columns), k=8, batch=100)
        yield ingest.compare(
            f"wide/alternating-100x{columns}",
            f"PartialFit 100 × {columns}, then Transform a row, in turns",
            ingest.ours("sdk.partial_fit", read_each=True),
            ingest.sklearn(100 * calls, read_each=True),
            ingest.intelex(read_each=True),
        )


def _float32() -> Iterator[Comparison]:
    fit = Fit(Dataset(100_000, 256, "float32"), k=16)
    yield fit.compare("wide/float32-fit", "Fit 100,000 × 256, float32", fit.ours(), fit.sklearn())
    ingest = Ingest(Dataset(200_000, 64, "float32"), k=8, batch=100)
    yield ingest.compare(
        "wide/float32-stream",
        "Stream, batches of 100 × 64, float32",
        ingest.ours(),
        ingest.sklearn(20_000),
    )
    call = Call(10_000, dataset=replace(SERVED, dtype="float32"))
    yield call.compare(
        "wide/float32-transform",
        "Transform 10,000 × 64, float32",
        call.ours(),
        call.served_by("triton"),
    )


def _frames() -> Iterator[Comparison]:
    fit, call = Fit(Dataset(500_000, 32), k=8), targets.MANY_ROWS
    ingest = Ingest(Dataset(20_000, 64), k=8, batch=100)
    for frame, library in (("pandas", "pandas"), ("polars", "Polars")):
        yield fit.compare(
            f"wide/{frame}-fit",
            f"Fit 500,000 × 32, {library}",
            fit.ours(frame=frame),
            fit.sklearn(frame=frame),
        )
        yield ingest.compare(
            f"wide/{frame}-stream",
            f"Stream, batches of 100 × 64, {library}",
            ingest.ours(frame=frame),
            ingest.sklearn(5_000, frame=frame),
        )
        yield call.compare(
            f"wide/{frame}-transform",
            f"Transform 10,000 × 64, {library}",
            call.ours(frame=frame),
            call.sklearn(frame=frame),
        )


def _asyncio() -> Iterator[Comparison]:
    """The blocking client is the yardstick: the asyncio one should cost no more."""
    for name, title, work, job in (
        ("stream-1x32", "stream, one row of 32 at a time", targets.ROW_BY_ROW, "stream"),
        ("stream-100x64", "stream, batches of 100 × 64", targets.SMALL_BATCHES, "stream"),
        ("fit", "Fit 1,000,000 × 32", targets.TALL_FIT, "fit"),
        ("transform-8-callers", "Transform one row, 8 callers", targets.EIGHT_CALLERS, "call"),
        ("transform-10000x64", "Transform 10,000 × 64", targets.MANY_ROWS, "call"),
    ):
        blocking = replace(work.ours(), name="streampca, blocking Client", role="peer")
        yield work.compare(
            f"wide/async-{name}", f"AsyncClient: {title}", work.ours(f"aio.{job}"), blocking
        )


def _stubs() -> Iterator[Comparison]:
    for batch, columns, calls in ((1, 32, 1_000), (100, 64, 500), (1_000, 256, 30)):
        ingest = Ingest(Dataset(batch * calls, columns), k=8, batch=batch)
        yield ingest.compare(
            f"wide/stubs-stream-{batch}x{columns}",
            f"Raw stubs: stream, messages of {batch:,} × {columns}",
            ingest.ours("stubs.stream"),
            ingest.sklearn(batch * calls // 3),
            ingest.echo(pipelined=True),
        )
    fit = targets.TALL_FIT
    yield fit.compare(
        "wide/stubs-fit", "Raw stubs: Fit 1,000,000 × 32", fit.ours("stubs.fit"), fit.sklearn()
    )
    for batch in (1, 5_000):
        call = Call(batch)
        yield call.compare(
            f"wide/stubs-transform-{batch}x64",
            f"Raw stubs: unary Transform {batch:,} × 64",
            call.ours("stubs.call"),
            call.served_by("triton" if batch > 1 else "mlserver"),
        )


def _shapes() -> Iterator[Comparison]:
    for rows, columns, k, solvers in (
        (150, 4, 2, ()),
        (4_000_000, 4, 2, ()),
        (20_000, 512, 512, ()),
        (5_000, 3_000, 10, ("arpack",)),
        (100, 100_000, 10, ("arpack",)),
    ):
        fit = Fit(Dataset(rows, columns), k)
        yield fit.compare(
            f"wide/shape-fit-{rows}x{columns}",
            f"Fit {rows:,} × {columns:,}, k = {k}",
            fit.ours(),
            fit.sklearn(),
            *map(fit.sklearn, solvers),
        )
    for rows, columns, batch, peer_rows in ((500_000, 8, 10, 10_000), (10_000, 512, 1, 500)):
        ingest = Ingest(Dataset(rows, columns), k=4, batch=batch)
        yield ingest.compare(
            f"wide/shape-stream-{batch}x{columns}",
            f"Stream, batches of {batch} × {columns}",
            ingest.ours(),
            ingest.sklearn(peer_rows),
            ingest.gram(),
        )
    for call in (Call(100), Call(1_000, dataset=Dataset(2_000, 1_024), k=32)):
        columns = call.dataset.n_columns
        yield call.compare(
            f"wide/shape-transform-{call.batch}x{columns}",
            f"Transform {call.batch:,} × {columns:,}",
            call.ours(),
            call.served_by("triton") if call.dataset == SERVED else call.sklearn(),
        )


CASES: list[Comparison] = [
    *_inverse(),
    *_unary(),
    *_alternating(),
    *_float32(),
    *_frames(),
    *_asyncio(),
    *_stubs(),
    *_shapes(),
]
