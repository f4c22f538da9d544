"""What the server counts. No label takes a caller's text, so the label sets are bounded."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

# A time of creation for every series would double their number.
disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

CALLS = Counter("streampca_calls", "Calls that have ended", ["rpc", "code"])
CALL_SECONDS = Histogram("streampca_call_seconds", "How long calls last", ["rpc"], buckets=_SECONDS)
OPEN_CALLS = Gauge("streampca_open_calls", "Calls under way", ["kind"])
BYTES_IN_FLIGHT = Gauge("streampca_bytes_in_flight", "Memory held by calls under way")
ROWS = Counter("streampca_rows", "Rows handled", ["use"])
ALARMS = Counter("streampca_alarms", "Rows that raised an alarm")
COMMIT_SECONDS = Histogram(
    "streampca_commit_seconds", "How long a group of writes takes, with its sync", buckets=_SECONDS
)
COMMITTED_WRITES = Counter("streampca_committed_writes", "Writes in the groups committed")
SOLVE_SECONDS = Histogram(
    "streampca_solve_seconds", "How long decompositions and calibrations take", buckets=_SECONDS
)
DECOMPOSITIONS = Gauge("streampca_decompositions", "Large decompositions that run or wait")
CACHE_LOOKUPS = Counter("streampca_cache_lookups", "Lookups in the cache of models", ["outcome"])
CACHE_BYTES = Gauge("streampca_cache_bytes", "Memory held by the cache of models")
STORE_UP = Gauge("streampca_store_up", "1 if the store could read and commit at its last check")

ROWS_LEARNED, ROWS_TRANSFORMED, ROWS_INVERTED, ROWS_SCORED = (
    ROWS.labels(use) for use in ("learned", "transformed", "inverted", "scored")
)
CACHE_HITS, CACHE_MISSES = CACHE_LOOKUPS.labels("hit"), CACHE_LOOKUPS.labels("miss")
