"""The headline comparisons, each with the ratio that streampca aims for."""

from benchmarks.cases import Comparison
from benchmarks.data import Dataset
from benchmarks.sections.work import Call, Fit, Ingest

ROW_BY_ROW = Ingest(Dataset(100_000, 32), k=8, batch=1)
SMALL_BATCHES = Ingest(Dataset(400_000, 64), k=8, batch=100)
LARGE_BATCHES = Ingest(Dataset(100_000, 256), k=16, batch=1_000)
_WIDE_BATCHES = Ingest(Dataset(30_000, 1_024), k=32, batch=1_000)

TALL_FIT = Fit(Dataset(1_000_000, 32), k=8)
_MEDIUM_FIT = Fit(Dataset(200_000, 256), k=16)
_LARGE_FIT = Fit(Dataset(50_000, 1_024), k=32)
_SQUARE_FIT = Fit(Dataset(1_920, 1_899), k=0.99)
_WIDE_FIT = Fit(Dataset(500, 20_000), k=10)

ONE_ROW = Call(batch=1)
EIGHT_CALLERS = Call(batch=1, callers=8)
MANY_ROWS = Call(batch=10_000)

CASES: list[Comparison] = [
    ROW_BY_ROW.compare(
        "targets/stream-1x32",
        "Stream, one row of 32 at a time",
        ROW_BY_ROW.ours(),
        ROW_BY_ROW.sklearn(1_000, target=30),
        ROW_BY_ROW.sklearn(1_000, tuned=False),
        ROW_BY_ROW.gram(),
    ),
    SMALL_BATCHES.compare(
        "targets/stream-100x64",
        "Stream, batches of 100 × 64",
        SMALL_BATCHES.ours(),
        SMALL_BATCHES.sklearn(20_000, target=20),
        SMALL_BATCHES.sklearn(20_000, tuned=False),
        SMALL_BATCHES.intelex(40_000),
        SMALL_BATCHES.gram(),
    ),
    LARGE_BATCHES.compare(
        "targets/stream-1000x256",
        "Stream, batches of 1,000 × 256",
        LARGE_BATCHES.ours(),
        LARGE_BATCHES.sklearn(10_000, target=10),
        LARGE_BATCHES.intelex(target=2),
        LARGE_BATCHES.gram(),
    ),
    _WIDE_BATCHES.compare(
        "targets/stream-1000x1024",
        "Stream, batches of 1,000 × 1,024",
        _WIDE_BATCHES.ours(),
        _WIDE_BATCHES.sklearn(3_000, target=6),
        _WIDE_BATCHES.intelex(target=2),
        _WIDE_BATCHES.gram(),
    ),
    TALL_FIT.compare(
        "targets/fit-1000000x32",
        "Fit 1,000,000 × 32, k = 8",
        TALL_FIT.ours(),
        TALL_FIT.sklearn(target=2),
        TALL_FIT.intelex(),
    ),
    _MEDIUM_FIT.compare(
        "targets/fit-200000x256",
        "Fit 200,000 × 256, k = 16",
        _MEDIUM_FIT.ours(),
        _MEDIUM_FIT.sklearn(target=1),
        _MEDIUM_FIT.sklearn("full", target=20),
        _MEDIUM_FIT.intelex(),
    ),
    _LARGE_FIT.compare(
        "targets/fit-50000x1024",
        "Fit 50,000 × 1,024, k = 32",
        _LARGE_FIT.ours(),
        _LARGE_FIT.sklearn(target=3),
        _LARGE_FIT.sklearn("covariance_eigh"),
        _LARGE_FIT.intelex(),
    ),
    _SQUARE_FIT.compare(
        "targets/fit-1920x1899",
        "Fit 1,920 × 1,899, 99% of the variance",
        _SQUARE_FIT.ours(),
        _SQUARE_FIT.sklearn(target=2),
        _SQUARE_FIT.sklearn("covariance_eigh"),
        _SQUARE_FIT.intelex(),
    ),
    _WIDE_FIT.compare(
        "targets/fit-500x20000",
        "Fit 500 × 20,000, k = 10",
        _WIDE_FIT.ours(),
        _WIDE_FIT.sklearn(target=1),
        _WIDE_FIT.sklearn("arpack"),
    ),
    ONE_ROW.compare(
        "targets/transform-1x64",
        "Transform one row of 64, latency",
        ONE_ROW.ours(),
        ONE_ROW.served_by("mlserver", target=2),
        ONE_ROW.served_by("triton"),
    ),
    EIGHT_CALLERS.compare(
        "targets/transform-8-callers",
        "Transform one row of 64, 8 callers",
        EIGHT_CALLERS.ours(),
        EIGHT_CALLERS.served_by("mlserver", target=2),
        EIGHT_CALLERS.served_by("triton"),
    ),
    MANY_ROWS.compare(
        "targets/transform-10000x64",
        "Transform 10,000 × 64",
        MANY_ROWS.ours(),
        MANY_ROWS.served_by("triton", target=2),
        MANY_ROWS.served_by("mlserver"),
        MANY_ROWS.product(),
    ),
]
